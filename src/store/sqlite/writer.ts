import { once } from "node:events";
import { Worker } from "node:worker_threads";
import type { Database } from "better-sqlite3";
import { ProtocolError } from "../../protocol/errors.ts";
import type { Commit, Outcome } from "../commit.ts";
import { prepareCommit } from "./commit.ts";
import type { Answer, Order } from "./writer-thread.ts";

/** The same file from src/ and from dist/: a thread runs only JavaScript. */
const THREAD: URL = new URL("../../../dist/store/sqlite/writer-thread.js", import.meta.url);

/** A batch of fewer commits, on a disk that is quicker than this, costs less than handing it over. */
const LARGE_BATCH: number = 4;
const SLOW_BATCH_MS: number = 1;
/** About what a thread costs to start. A quiet server never needs one. */
const THREAD_COST_MS: number = 100;

/**
 * Applies batches to the file. Under load, or on a slow disk, it does so on a thread with a
 * connection of its own, so that the event loop serves requests while a batch is being synced.
 */
export class Writer {
  /** Set while the thread holds the write lock. Never rejects. */
  busy: Promise<unknown> | undefined;
  readonly #path: string | undefined;
  readonly #commit: ReturnType<typeof prepareCommit>;
  #thread: Worker | undefined;
  #answered: ((answer: Answer) => void) | undefined;
  #isReady: boolean = false;
  #lastMs: number = 0;
  #blockedMs: number = 0;

  constructor(db: Database, path: string | undefined) {
    this.#path = path;
    this.#commit = prepareCommit(db);
  }

  async commit(batch: readonly Commit[], now: () => number): Promise<Outcome[]> {
    while (this.busy) await this.busy;
    const isHeavy = batch.length >= LARGE_BATCH || this.#lastMs > SLOW_BATCH_MS;
    if (isHeavy && this.#isReady) return this.#handOver({ batch, now: now() });

    const startedAt = performance.now();
    const outcomes = this.#commit(batch, now());
    this.#lastMs = performance.now() - startedAt;
    if (isHeavy) this.#blockedMs += this.#lastMs;
    if (this.#path && this.#blockedMs > THREAD_COST_MS) this.#thread ??= this.#start(this.#path);
    return outcomes;
  }

  async close(): Promise<void> {
    while (this.busy) await this.busy;
    const thread = this.#thread;
    this.#isReady = false;
    if (!thread || thread.threadId < 0) return;

    thread.ref();
    thread.postMessage(undefined);
    await once(thread, "exit").catch(() => {});
  }

  async #handOver(order: Order): Promise<Outcome[]> {
    const thread = this.#thread as Worker;
    thread.postMessage(order);
    thread.ref();
    const answered = new Promise<Answer>((resolve) => (this.#answered = resolve));
    this.busy = answered;

    const answer = await answered;
    this.busy = undefined;
    thread.unref();
    if ("error" in answer) throw answer.error;
    this.#lastMs = answer.milliseconds;
    return answer.outcomes;
  }

  /** If the thread is lost, batches go on being applied here. */
  #start(path: string): Worker {
    const thread = new Worker(THREAD, { workerData: path, execArgv: [] });
    thread.once("message", () => {
      this.#isReady = true;
      thread.on("message", (answer: Answer) => this.#answered?.(answer));
    });
    thread.on("error", (cause) => {
      this.#isReady = false;
      const error = new ProtocolError("UNAVAILABLE", "The store's writer has stopped", { cause });
      this.#answered?.({ error });
    });
    thread.unref();
    return thread;
  }
}
