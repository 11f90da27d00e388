import type { Database } from "better-sqlite3";
import type { QueryResult } from "kysely";
import type { Commit, Outcome } from "../commit.ts";
import { prepareCommit } from "./commit.ts";
import { execute, type Prepare, type Query, statementsOf } from "./statements.ts";
import { Thread } from "./thread.ts";

/** A batch of fewer commits, on a disk that is quicker than this, costs less than handing it over. */
const LARGE_BATCH: number = 4;
const SLOW_BATCH_MS: number = 1;
/** After a large batch, small writes go to the thread too: one made here would empty its cache. */
const CROWD_MS: number = 20;
/** About what a thread costs to start. A quiet server never needs one. */
const THREAD_COST_MS: number = 100;
/** Under load it is the only writer, so what it has cached stays good. */
const THREAD_CACHE_KIB: number = 16_000;

/**
 * Applies batches to the file. Under load, or on a slow disk, it does so on a thread, so that the
 * event loop serves requests while a batch is being synced. If that is lost, it carries on here.
 */
export class Writer {
  readonly #path: string | undefined;
  readonly #commit: ReturnType<typeof prepareCommit>;
  readonly #prepare: Prepare;
  #thread: Thread | undefined;
  #isReady: boolean = false;
  #lastMs: number = 0;
  #crowdedAt: number = -Infinity;
  #blockedMs: number = 0;

  constructor(db: Database, path: string | undefined) {
    this.#path = path;
    this.#commit = prepareCommit(db);
    this.#prepare = statementsOf(db);
  }

  async commit(batch: readonly Commit[], now: () => number): Promise<Outcome[]> {
    if (batch.length >= LARGE_BATCH) this.#crowdedAt = performance.now();
    const isHeavy = batch.length >= LARGE_BATCH || this.#lastMs > SLOW_BATCH_MS;
    const thread = this.#threadFor(isHeavy);
    if (thread) {
      const { result, milliseconds } = await thread.run<Outcome[]>({ batch, now: now() });
      this.#lastMs = milliseconds;
      return result;
    }

    const startedAt = performance.now();
    const outcomes = this.#commit(batch, now());
    this.#lastMs = performance.now() - startedAt;
    if (isHeavy) this.#blockedMs += this.#lastMs;
    if (this.#path && this.#blockedMs > THREAD_COST_MS) this.#thread ??= this.#start(this.#path);
    return outcomes;
  }

  /** A read is made here, beside whatever the thread is writing. */
  async query(query: Query): Promise<QueryResult<unknown>> {
    const statement = this.#prepare(query.sql);
    const thread = !statement.readonly && this.#threadFor(this.#lastMs > SLOW_BATCH_MS);
    if (!thread) return execute(statement, query.parameters);
    return (await thread.run<QueryResult<unknown>>(query)).result;
  }

  async close(): Promise<void> {
    await this.#thread?.close();
  }

  /** While it is writing, every write queues there: waiting for its lock would stop the event loop. */
  #threadFor(isHeavy: boolean): Thread | undefined {
    const thread = this.#thread;
    if (!thread || !this.#isReady || thread.hasStopped) return undefined;
    const isCrowded = performance.now() - this.#crowdedAt < CROWD_MS;
    return isHeavy || isCrowded || thread.isBusy ? thread : undefined;
  }

  #start(path: string): Thread {
    const thread = new Thread(path);
    thread.run({ sql: `PRAGMA cache_size = -${THREAD_CACHE_KIB}`, parameters: [] }).then(
      () => (this.#isReady = true),
      () => {},
    );
    return thread;
  }
}
