import { CamelCasePlugin, DummyDriver, Kysely, type QueryResult, SqliteDialect } from "kysely";
import type { Tables } from "../rows.ts";
import { rethrow } from "./failure.ts";
import type { Query } from "./statements.ts";

/**
 * Kysely's own driver prepares a statement each time that it runs, and queues callers on a lock
 * that wakes them all at each turn. Ours run whole, one by one, so they need no lock.
 */
export function queryBuilder(run: (query: Query) => Promise<QueryResult<unknown>>): Kysely<Tables> {
  const connection = {
    executeQuery: ({ sql, parameters }: Query) => run({ sql, parameters }).catch(rethrow),
  };
  const driver = Object.assign(new DummyDriver(), { acquireConnection: async () => connection });
  const dialect = Object.assign(new SqliteDialect({} as never), { createDriver: () => driver });
  return new Kysely<Tables>({ dialect, plugins: [new CamelCasePlugin()] });
}
