import { Worker } from "node:worker_threads";
import { ProtocolError, type ProtocolErrorDetails } from "../../protocol/errors.ts";
import type { Answer, Done, Order } from "./thread-main.ts";

/** The same file from src/ and from dist/: a thread runs only JavaScript. */
const MAIN: URL = new URL("../../../dist/store/sqlite/thread-main.js", import.meta.url);

/** Nothing there outlives one order, and by default this would grow to 48. */
const YOUNG_HEAP_MB: number = 3;

/** Another connection to the file, on a thread of its own. It keeps the process alive only while it works. */
export class Thread {
  readonly #worker: Worker;
  readonly #exited: Promise<unknown>;
  readonly #waiting: ((answer: Answer) => void)[] = [];
  #failure: ProtocolError | undefined;

  constructor(path: string) {
    const resourceLimits = { maxYoungGenerationSizeMb: YOUNG_HEAP_MB };
    this.#worker = new Worker(MAIN, { workerData: path, execArgv: [], resourceLimits });
    this.#exited = new Promise((resolve) => this.#worker.once("exit", resolve));

    this.#worker.on("message", (answer: Answer) => {
      this.#waiting.shift()?.(answer);
      if (this.#waiting.length === 0 && !this.#failure) this.#worker.unref();
    });
    this.#worker.on("error", (cause) => {
      this.#failure ??= stopped({ cause });
      const error = stopped({ cause, isOutcomeUnknown: true });
      for (const settle of this.#waiting.splice(0)) settle({ error });
    });
  }

  get isBusy(): boolean {
    return this.#waiting.length > 0;
  }

  get hasStopped(): boolean {
    return this.#failure !== undefined;
  }

  run<Result>(order: Order): Promise<Done<Result>> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      this.#worker.postMessage(order);
      this.#worker.ref();
      this.#waiting.push((answer) =>
        "error" in answer ? reject(answer.error) : resolve(answer as Done<Result>),
      );
    });
  }

  /** What it has been given is done first. */
  async close(): Promise<void> {
    this.#failure ??= stopped();
    this.#worker.ref();
    this.#worker.postMessage(undefined);
    await this.#exited;
  }
}

function stopped(details?: ProtocolErrorDetails): ProtocolError {
  return new ProtocolError("UNAVAILABLE", "The store's thread has stopped", details);
}
