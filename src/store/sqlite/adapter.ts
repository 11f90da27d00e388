import { resolve } from "node:path";
import type { Database } from "better-sqlite3";
import { sql } from "kysely";
import type { Adapter } from "../adapter.ts";
import { queryBuilder } from "./driver.ts";
import { rethrowFromCommit } from "./failure.ts";
import { openFile } from "./file.ts";
import { Writer } from "./writer.ts";

/** SQLite in this process, whose clock is therefore the database's. */
export function openSqlite(path: string | undefined, now: () => number): Adapter {
  const { db, close } = openFile(path, (opened) => expireLeases(opened, now()));
  const writer = new Writer(db, path && resolve(path));

  return {
    db: queryBuilder((query) => writer.query(query)),
    commit: (batch) => writer.commit(batch, now).catch(rethrowFromCommit),
    now: () => sql`${now()}`,
    durably: () => sql`true`,
    isAnyOf: (column, values) =>
      sql`${sql.ref(column)} in (select value from json_each(${JSON.stringify(values)}))`,
    locking: () => sql``,
    close: () => writer.close().then(close),
  };
}

/** This process is the file's only server, so whoever holds a lease is dead. */
function expireLeases(db: Database, now: number): void {
  for (const table of ["tasks", "webhooks"]) {
    db.prepare(
      `UPDATE ${table} SET due_at = min(due_at, ?) WHERE due_at IS NOT NULL AND holder IS NOT NULL`,
    ).run(now);
  }
}
