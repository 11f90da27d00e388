import type { Database, Statement } from "better-sqlite3";
import type { QueryResult } from "kysely";
import { LRUCache } from "lru-cache";

export interface Query {
  sql: string;
  parameters: readonly unknown[];
}

export type Prepare = (sql: string) => Statement;

const CACHED_STATEMENTS: number = 300;

/** Prepares each statement once. */
export function statementsOf(db: Database): Prepare {
  const statements = new LRUCache<string, Statement>({
    max: CACHED_STATEMENTS,
    memoMethod: (sql) => db.prepare(sql),
  });
  return (sql) => statements.memo(sql);
}

export function execute(
  statement: Statement,
  parameters: Query["parameters"],
): QueryResult<unknown> {
  if (statement.reader) return { rows: statement.all(parameters) };
  return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) };
}
