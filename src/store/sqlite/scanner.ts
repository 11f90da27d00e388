import { statSync } from "node:fs";
import type { QueryResult } from "kysely";
import type { Adapter } from "../adapter.ts";
import { queryBuilder } from "./driver.ts";
import { Thread } from "./thread.ts";

/** Some 10,000 tasks. Fewer are walked in a few milliseconds. */
const LARGE_FILE_BYTES: number = 24 * 1024 * 1024;

/** Runs the long reads of a large file on a thread, so that an open dashboard holds up no caller. */
export function withScanner(adapter: Adapter, path: string): Adapter {
  let thread: Thread | undefined;
  let isClosed = false;
  const apart = queryBuilder(async (query) => {
    thread ??= new Thread(path);
    return (await thread.run<QueryResult<unknown>>(query)).result;
  });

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
