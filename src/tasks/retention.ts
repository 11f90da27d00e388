import { setImmediate } from "node:timers/promises";
import type { Expiry } from "../store/retention.ts";
import type { Position } from "../store/tasks.ts";
import type { Core } from "./core.ts";
import { DEDUPLICATION_WINDOW_MS } from "./deduplication.ts";
import type { Job } from "./scheduler.ts";

export interface RetentionPolicy {
  /** Absent for every agent that no other policy names. */
  agent?: string;
  /** How long after a task has ended it is removed. */
  after: number;
  onlyIfReceived: boolean;
}

const BATCH_SIZE: number = 100;
const RECEIPTS_AT_ONCE: number = 500;
const RECEIPT_DELAY_MS: number = 1000;
const SWEEP_MS: number = 60_000;

export function policiesFor(
  policies: readonly RetentionPolicy[],
  agent: string,
): RetentionPolicy[] {
  const own = policies.filter((policy) => policy.agent === agent);
  return own.length > 0 ? own : policies.filter((policy) => policy.agent === undefined);
}

/** Notes which results have reached their callers, and removes the tasks that the policies let go. */
export class Retention {
  readonly #core: Core;
  #receipts: string[] = [];
  #clearing: Job | undefined;

  constructor(core: Core) {
    this.#core = core;
  }

  /** Only the tasks of `agents` are removed: another node may have another policy for its own. */
  start(policies: readonly RetentionPolicy[], agents: readonly string[]): void {
    const { scheduler } = this.#core;
    scheduler.every("record receipts", RECEIPT_DELAY_MS, () => this.flushReceipts());
    // With no policy too: a node that had one may have died half-way.
    this.#clearing = scheduler.every("clear removed tasks", SWEEP_MS, () => this.#clear());

    for (const agent of new Set(agents)) {
      for (const policy of policiesFor(policies, agent)) {
        const interval = Math.min(Math.max(policy.after, RECEIPT_DELAY_MS), SWEEP_MS);
        scheduler.every("retention", interval, this.#sweeper(agent, policy));
      }
    }
  }

  /** Recorded with or without a policy, so that one which is set later applies to older tasks too. */
  received(taskId: string): void {
    this.#receipts.push(taskId);
  }

  /** Receipts outlast an outage, since a task whose receipt is lost may be kept for ever. */
  async flushReceipts(): Promise<void> {
    const { store, clock } = this.#core;
    const receipts = this.#receipts;
    this.#receipts = [];
    try {
      while (receipts.length > 0) {
        await store.retention.markReceived(receipts.slice(0, RECEIPTS_AT_ONCE), clock.now());
        receipts.splice(0, RECEIPTS_AT_ONCE);
        await setImmediate();
      }
    } catch (error) {
      this.#receipts = [...new Set([...receipts, ...this.#receipts])];
      throw error;
    }
  }

  /** Each call is one small batch. It keeps its place, so tasks that must stay are passed only once. */
  #sweeper(
    agent: string,
    { after, onlyIfReceived }: RetentionPolicy,
  ): () => Promise<number | undefined> {
    const { store, clock, log, fileSettings } = this.#core;
    let position: Position | undefined;

    return async () => {
      const now = clock.now();
      const expiry: Expiry = {
        agent,
        onlyIfReceived,
        endedBefore: now - after,
        linkedBefore: now - fileSettings.urlLifetime,
        sentBefore: now - DEDUPLICATION_WINDOW_MS,
      };

      const candidates = await store.retention.candidates(expiry, BATCH_SIZE, position);
      const ids = candidates.map(({ id }) => id);
      const tasks = ids.length > 0 ? await store.retention.removeTasks(expiry, ids) : 0;
      const replies = await store.retention.removeReplies(expiry);
      if (tasks + replies > 0) {
        log.info({ agent, tasks, replies }, "removed by retention");
        this.#clearing?.wake();
      }

      position = candidates[BATCH_SIZE - 1];
      return position || replies > 0 ? 0 : undefined;
    };
  }

  async #clear(): Promise<number | undefined> {
    const { store, files } = this.#core;
    if (await store.remains.clearPiece()) return 0;
    files.sweepSoon();
    return undefined;
  }
}
