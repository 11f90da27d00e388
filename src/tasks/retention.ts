import type { Expiry } from "../store/retention.ts";
import type { Position } from "../store/tasks.ts";
import type { Core } from "./core.ts";
import { DEDUPLICATION_WINDOW_MS } from "./deduplication.ts";

export interface RetentionPolicy {
  /** Absent for every agent that no other policy names. */
  agent?: string;
  /** How long after a task has ended it is removed. */
  after: number;
  onlyIfReceived: boolean;
}

const BATCH_SIZE: number = 100;
/** A statement holds up every commit, and on SQLite every request, for as long as it runs. */
const STATEMENT_BYTES: number = 8 * 1000 * 1000;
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

  constructor(core: Core) {
    this.#core = core;
  }

  /** Only the tasks of `agents` are removed: another node may have another policy for its own. */
  start(policies: readonly RetentionPolicy[], agents: readonly string[]): void {
    const { scheduler } = this.#core;
    scheduler.every("record receipts", RECEIPT_DELAY_MS, () => this.flushReceipts());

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

  /** A receipt that is lost only keeps its task for longer. */
  async flushReceipts(): Promise<void> {
    const receipts = this.#receipts;
    this.#receipts = [];
    while (receipts.length > 0) {
      await this.#core.store.retention.markReceived(
        receipts.splice(0, 5 * BATCH_SIZE),
        this.#core.clock.now(),
      );
      await new Promise((resolve) => setImmediate(resolve));
    }
  }

  /** Each call is one small batch. It keeps its place, so tasks that must stay are passed only once. */
  #sweeper(
    agent: string,
    { after, onlyIfReceived }: RetentionPolicy,
  ): () => Promise<number | undefined> {
    const { store, clock, log, files, fileSettings } = this.#core;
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
      const tasks = ids.length > 0 ? await this.#remove(expiry, ids) : 0;
      const replies = await store.retention.removeReplies(expiry, BATCH_SIZE);
      if (tasks + replies > 0) {
        log.info({ agent, tasks, replies }, "removed by retention");
        files.sweepSoon();
      }

      position = candidates[BATCH_SIZE - 1];
      return position || replies === BATCH_SIZE ? 0 : undefined;
    };
  }

  /** A task goes whole or not at all, so a large one gets a statement to itself. */
  async #remove(expiry: Expiry, candidates: readonly string[]): Promise<number> {
    const { retention } = this.#core.store;
    const groups: { ids: string[]; bytes: number }[] = [];
    for (const { id, bytes } of await retention.removable(expiry, candidates)) {
      const last = groups.at(-1);
      if (last && last.bytes + bytes <= STATEMENT_BYTES) {
        last.ids.push(id);
        last.bytes += bytes;
      } else {
        groups.push({ ids: [id], bytes });
      }
    }

    let removed = 0;
    for (const { ids } of groups) {
      removed += await retention.removeTasks(expiry, ids);
      await new Promise((resolve) => setImmediate(resolve));
    }
    return removed;
  }
}
