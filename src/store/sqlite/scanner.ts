import { statSync } from "node:fs";
import type { Adapter } from "../adapter.ts";
import { queryBuilder } from "./driver.ts";
import { rethrow } from "./failure.ts";
import { Thread } from "./thread.ts";

/** Some 10,000 tasks. Fewer are walked in a few milliseconds. */
const LARGE_FILE_BYTES: number = 24 * 1024 * 1024;

/** Runs the long reads of a large file on a thread, so that an open dashboard holds up no caller. */
export function withScanner(adapter: Adapter, path: string): Adapter {
  let thread: Thread | undefined;
  let isClosed = false;
  const apart = queryBuilder(async ({ sql, parameters }) => {
    thread ??= new Thread(path);
    return { rows: (await thread.run({ sql, parameters }).catch(rethrow)).items };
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
