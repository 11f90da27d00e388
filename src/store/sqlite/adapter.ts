import type { Database } from "better-sqlite3";
import { sql } from "kysely";
import type { Adapter } from "../adapter.ts";
import { serveFile, serveMemory } from "./connections.ts";
import { queryBuilder } from "./driver.ts";
import { rethrowFromCommit } from "./failure.ts";

/** SQLite in this process, whose clock is therefore the database's. */
export async function openSqlite(path: string | undefined, now: () => number): Promise<Adapter> {
  const served = path ? await serveFile(path, (db) => expireLeases(db, now())) : serveMemory();
  const scanning = queryBuilder((query) =>
    served.use(({ scanner, writer }) => scanner?.query(query) ?? writer.query(query)),
  );

  return {
    db: queryBuilder((query) => served.use(({ writer }) => writer.query(query))),
    scanner: () => scanning,
    commit: (batch) =>
      served.use(({ writer }) => writer.commit(batch, now)).catch(rethrowFromCommit),
    now: () => sql`${now()}`,
    durably: () => sql`true`,
    isAnyOf: (column, values) =>
      sql`${sql.ref(column)} in (select value from json_each(${JSON.stringify(values)}))`,
    bytesOf: (text) => sql`cast(${text} as blob)`,
    locking: () => sql``,
    close: () => served.close(),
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
