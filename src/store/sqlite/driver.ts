import type { Database, Statement } from "better-sqlite3";
import {
  CamelCasePlugin,
  type CompiledQuery,
  DummyDriver,
  Kysely,
  type QueryResult,
  SqliteDialect,
} from "kysely";
import { LRUCache } from "lru-cache";
import type { Tables } from "../rows.ts";
import { rethrow } from "./failure.ts";
import type { Writer } from "./writer.ts";

export type Execute = (query: CompiledQuery) => Promise<QueryResult<unknown>>;

const CACHED_STATEMENTS: number = 300;

/**
 * Kysely, with `executeQuery` in place of its own driver. That prepares a statement each time that
 * it runs, and queues callers on a lock that wakes them all at each turn. Ours run whole, one by
 * one, so they need no lock.
 */
export function queryBuilder(executeQuery: Execute): Kysely<Tables> {
  const connection = { executeQuery };
  const driver = Object.assign(new DummyDriver(), { acquireConnection: async () => connection });
  const dialect = Object.assign(new SqliteDialect({} as never), { createDriver: () => driver });
  return new Kysely<Tables>({ dialect, plugins: [new CamelCasePlugin()] });
}

/** Runs statements on this thread. */
export function directly(db: Database, writer: Writer): Execute {
  const statements = new LRUCache<string, Statement>({
    max: CACHED_STATEMENTS,
    memoMethod: (sql) => db.prepare(sql),
  });

  return async ({ sql, parameters }) => {
    try {
      const statement = statements.memo(sql);
      // Waiting for the lock inside SQLite would stop the event loop.
      while (!statement.readonly && writer.busy) await writer.busy;

      if (statement.reader) return { rows: statement.all(parameters) };
      return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) };
    } catch (error) {
      return rethrow(error);
    }
  };
}
