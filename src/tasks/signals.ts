import type { Outcome } from "../store/commit.ts";
import type { Checkpoint } from "./checkpoints.ts";
import type { Core } from "./core.ts";
import type { TaskRef } from "./events.ts";
import type { Worker } from "./worker.ts";

interface Batch {
  checkpoints: Checkpoint[];
  bytes: number;
  outcome: Promise<Outcome>;
}

const MAX_GATHERED_BYTES: number = 4 * 1024 * 1024;

/**
 * Lets one task tell another something: it adds checkpoints to the other's record, and wakes it.
 * Signals to one task that arrive together are one commit, and so one wake-up.
 */
export class Signals {
  readonly #core: Core;
  readonly #worker: Worker;
  readonly #gathering: Map<string, Batch> = new Map();

  constructor(core: Core, worker: Worker) {
    this.#core = core;
    this.#worker = worker;
  }

  /** False if the task has ended. The receiver must cope with hearing the same thing twice. */
  async send(task: TaskRef, checkpoints: readonly Checkpoint[]): Promise<boolean> {
    let batch = this.#gathering.get(task.id);
    if (!batch) {
      const gathered: Checkpoint[] = [];
      batch = { checkpoints: gathered, bytes: 0, outcome: this.#commit(task, gathered) };
      this.#gathering.set(task.id, batch);
    }

    batch.checkpoints.push(...checkpoints);
    for (const each of checkpoints) batch.bytes += ("value" in each && each.value?.length) || 0;
    if (batch.bytes > MAX_GATHERED_BYTES) this.#gathering.delete(task.id);
    return (await batch.outcome).kind === "applied";
  }

  async #commit(task: TaskRef, checkpoints: Checkpoint[]): Promise<Outcome> {
    const outcome = await this.#core.committer.commit(task, () => {
      if (this.#gathering.get(task.id)?.checkpoints === checkpoints)
        this.#gathering.delete(task.id);
      return { events: [], checkpoints, schedule: { kind: "wake" } };
    });

    const lease = this.#worker.leaseOf(task.id);
    if (lease) lease.notice();
    else this.#worker.wake();
    this.#core.store.hints?.announce(task.id);
    return outcome;
  }
}
