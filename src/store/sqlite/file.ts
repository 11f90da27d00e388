import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite, { type Database } from "better-sqlite3";
import { LonghaulError } from "../../protocol/errors.ts";
import { type Lock, takeLock } from "./lock.ts";
import { checkFormat, migrate } from "./migrations.ts";

export interface SqliteFile {
  db: Database;
  close(): void;
}

/** Opens the database as its only writer, and calls `prepare`. With no path, it lives in memory. */
export function openFile(path: string | undefined, prepare?: (db: Database) => void): SqliteFile {
  let lock: Lock | undefined;
  let db: Database | undefined;
  const close = (): void => {
    db?.close();
    lock?.release();
  };

  try {
    if (path) lock = createAndLock(path);
    db = new Sqlite(path ?? ":memory:");
    const version = checkFormat(db);
    configure(db);
    migrate(db, version);
    prepare?.(db);
    return { db, close };
  } catch (error) {
    close();
    throw explainFailure(error as NodeJS.ErrnoException, path);
  }
}

/** What every connection that writes must have set. */
export function configure(db: Database): void {
  db.pragma("journal_mode = WAL");
  db.pragma("synchronous = FULL");
  // Only macOS needs it: there a plain fsync does not reach the disk.
  db.pragma("fullfsync = ON");
  // Index pages are rewritten by batch after batch, and a checkpoint copies each only once.
  db.pragma("wal_autocheckpoint = 10000");
  // Each connection has its own, and empties it when another writes. The system caches the rest.
  db.pragma("cache_size = -4000");
  db.pragma(`journal_size_limit = ${64 * 1024 * 1024}`);
}

function createAndLock(path: string): Lock {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // Never touched if it exists: closing any handle to a file drops this process's locks on it.
  if (!existsSync(path)) appendFileSync(path, "", { mode: 0o600 });
  return takeLock(path);
}

function explainFailure(error: NodeJS.ErrnoException, path: string | undefined): LonghaulError {
  if (error instanceof LonghaulError) return error;
  if (error.code === "SQLITE_BUSY") {
    return new LonghaulError("STORE_IN_USE", `${path} is in use by another Longhaul server`, {
      hint: "Stop that server, or give this one its own file with --store sqlite:PATH",
    });
  }
  // Its install script was not allowed to run, or ran under another version of Node.
  if (error.code === "ERR_DLOPEN_FAILED" || "tries" in error) {
    return new LonghaulError("STORE_UNUSABLE", `SQLite is not built for Node ${process.version}`, {
      hint: "Allow the install script of better-sqlite3, and run `npm rebuild better-sqlite3`",
      cause: error,
    });
  }

  const isDiskAtFault = /^(SQLITE_FULL|SQLITE_IOERR|ENOSPC)/.test(error.code ?? "");
  return new LonghaulError("STORE_UNUSABLE", `Cannot open the store ${path}: ${error.message}`, {
    hint: isDiskAtFault
      ? "Make room on its disk, or check the disk for faults, and keep the store's files"
      : "Choose a writable file with --store sqlite:PATH",
    cause: error,
  });
}
