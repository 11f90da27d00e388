import { statSync } from "node:fs";
import {
  CamelCasePlugin,
  type CompiledQuery,
  DummyDriver,
  Kysely,
  type QueryResult,
  SqliteDialect,
} from "kysely";
import type { Adapter } from "../adapter.ts";
import type { Tables } from "../rows.ts";
import { Thread } from "./thread.ts";

/** Some 10,000 tasks. Fewer are walked in a few milliseconds. */
const LARGE_FILE_BYTES: number = 24 * 1024 * 1024;

/** Runs the long reads of a large file on a thread, so that an open dashboard holds up no caller. */
export function withScanner(adapter: Adapter, path: string): Adapter {
  let thread: Thread | undefined;

  async function executeQuery<Row>({ sql, parameters }: CompiledQuery): Promise<QueryResult<Row>> {
    thread ??= new Thread(path);
    return { rows: (await thread.run<Row>({ sql, parameters })).items };
  }

  const driver = Object.assign(new DummyDriver(), {
    acquireConnection: async () => ({ executeQuery }),
  });
  const dialect = Object.assign(new SqliteDialect({} as never), { createDriver: () => driver });
  const apart = new Kysely<Tables>({ dialect, plugins: [new CamelCasePlugin()] });
  let isClosed = false;

  return {
    ...adapter,
    scanner: () =>
      !isClosed && !thread?.hasStopped && statSync(path).size > LARGE_FILE_BYTES
        ? apart
        : adapter.db,
    async close() {
      isClosed = true;
      await thread?.close();
      await adapter.close();
    },
  };
}
