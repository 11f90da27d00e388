import type { Database } from "better-sqlite3";
import type { Commit, Outcome } from "../commit.ts";
import { prepareCommit } from "./commit.ts";
import { Thread } from "./thread.ts";

/** A batch of fewer commits, on a disk that is quicker than this, costs less than handing it over. */
const LARGE_BATCH: number = 4;
const SLOW_BATCH_MS: number = 1;
/** About what a thread costs to start. A quiet server never needs one. */
const THREAD_COST_MS: number = 100;

/**
 * Applies batches to the file. Under load, or on a slow disk, it does so on a thread, so that the
 * event loop serves requests while a batch is being synced. If that is lost, it carries on here.
 */
export class Writer {
  /** Set while the thread holds the write lock. Never rejects. */
  busy: Promise<unknown> | undefined;
  readonly #path: string | undefined;
  readonly #commit: ReturnType<typeof prepareCommit>;
  #thread: Thread | undefined;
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

    if (isHeavy && this.#isReady && this.#thread?.hasStopped === false) {
      const done = this.#thread.run<Outcome>({ batch, now: now() });
      const release = (): undefined => (this.busy = undefined);
      this.busy = done.then(release, release);
      const { items, milliseconds } = await done;
      this.#lastMs = milliseconds;
      return items;
    }

    const startedAt = performance.now();
    const outcomes = this.#commit(batch, now());
    this.#lastMs = performance.now() - startedAt;
    if (isHeavy) this.#blockedMs += this.#lastMs;
    if (this.#path && this.#blockedMs > THREAD_COST_MS) this.#thread ??= this.#start(this.#path);
    return outcomes;
  }

  async close(): Promise<void> {
    await this.#thread?.close();
  }

  #start(path: string): Thread {
    const thread = new Thread(path);
    thread.run({ sql: "SELECT 1", parameters: [] }).then(
      () => (this.#isReady = true),
      () => {},
    );
    return thread;
  }
}
