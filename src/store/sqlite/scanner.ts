import { statSync } from "node:fs";
import type { QueryResult } from "kysely";
import type { Query } from "./statements.ts";
import { Thread } from "./thread.ts";

/** Some 10,000 tasks. Fewer are walked in a few milliseconds. */
const LARGE_FILE_BYTES: number = 24 * 1024 * 1024;

/** Runs the long reads of a large file on a thread, so that an open dashboard holds up no caller. */
export class Scanner {
  readonly #path: string;
  #thread: Thread | undefined;
  #isClosed: boolean = false;

  constructor(path: string) {
    this.#path = path;
  }

  /** Undefined if the query is better run on the main thread. */
  query(query: Query): Promise<QueryResult<unknown>> | undefined {
    if (this.#isClosed || this.#thread?.hasStopped) return undefined;
    if (statSync(this.#path).size <= LARGE_FILE_BYTES) return undefined;
    this.#thread ??= new Thread(this.#path);
    return this.#thread.run<QueryResult<unknown>>(query).then(({ result }) => result);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#thread?.close();
  }
}
