/**
 * The lock that keeps a store to one server. It is SQLite's own, on a second file: the system frees
 * it however a process dies, and the database itself stays open to readers such as a backup.
 */

import { realpathSync } from "node:fs";
import Sqlite, { type Database } from "better-sqlite3";

/** A server that was killed is outlived by its keeper, for a moment. */
const LINGER_MS: number = 500;

const READ: string = "SELECT count(*) FROM sqlite_schema";

export interface Lock {
  release(): void;
}

/** Throws SQLITE_BUSY if anyone has it, or a share of it. */
export function takeLock(path: string): Lock {
  const db = open(path, { timeout: LINGER_MS });
  try {
    db.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
    // With a read under way, the rollback makes the lock a shared one without letting it go.
    const reading = db.prepare(READ).iterate();
    reading.next();
    db.unsafeMode().exec("ROLLBACK; BEGIN");
    reading.return?.();
    return { release: () => db.close() };
  } catch (error) {
    db.close();
    throw error;
  }
}

/** Holds it beside the process that took it. */
export function shareLock(path: string): Lock {
  const db = open(path, { readonly: true }).exec(`BEGIN; ${READ}`);
  return { release: () => db.close() };
}

function open(path: string, options: Sqlite.Options): Database {
  return new Sqlite(`${realpathSync(path)}.lock`, options);
}
