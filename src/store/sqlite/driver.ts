import type { Database, Statement } from "better-sqlite3";
import {
  type CompiledQuery,
  type DatabaseConnection,
  type Driver,
  DummyDriver,
  type QueryResult,
  SqliteDialect,
} from "kysely";
import { LRUCache } from "lru-cache";
import { rethrow } from "./failure.ts";
import type { Writer } from "./writer.ts";

const CACHED_STATEMENTS: number = 300;

/**
 * Kysely's own driver prepares a statement each time that it runs, and queues callers on a lock
 * that wakes them all at each turn. Ours run whole, one by one, so they need no lock.
 */
export class DirectDialect extends SqliteDialect {
  readonly #connection: DatabaseConnection;

  constructor(db: Database, writer: Writer) {
    super({ database: db });
    const statements = new LRUCache<string, Statement>({
      max: CACHED_STATEMENTS,
      memoMethod: (sql) => db.prepare(sql),
    });

    this.#connection = {
      async executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
        try {
          const statement = statements.memo(sql);
          // Waiting for the lock inside SQLite would stop the event loop.
          while (!statement.readonly && writer.busy) await writer.busy;

          if (statement.reader) return { rows: statement.all(parameters) as Row[] };
          return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) };
        } catch (error) {
          return rethrow(error);
        }
      },
      streamQuery() {
        throw new TypeError("The store streams no query");
      },
    };
  }

  override createDriver(): Driver {
    return Object.assign(new DummyDriver(), { acquireConnection: async () => this.#connection });
  }
}
