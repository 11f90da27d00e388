import type { Outcome } from "../store/commit.ts";
import type { Checkpoint } from "./checkpoints.ts";
import type { Write } from "./committer.ts";
import type { Core } from "./core.ts";
import type { DraftEvent, TaskRef } from "./events.ts";
import type { Worker } from "./worker.ts";

interface Load {
  events: DraftEvent[];
  checkpoints: Checkpoint[];
  bytes: number;
  wakes?: boolean;
}

const MAX_GATHERED_BYTES: number = 4 * 1024 * 1024;

/**
 * Lets one task write to another, with no lease. What is sent to one task together is one commit,
 * and so one wake-up.
 */
export class Signals {
  readonly #core: Core;
  readonly #worker: Worker;
  readonly #gathering: Map<string, { load: Load; outcome: Promise<Outcome> }> = new Map();

  constructor(core: Core, worker: Worker) {
    this.#core = core;
    this.#worker = worker;
  }

  /** Adds to the task's checkpoints. It must cope with hearing the same thing twice. */
  send(task: TaskRef, checkpoints: readonly Checkpoint[], wakes: boolean = true): Promise<Outcome> {
    const { load, outcome } = this.#batchFor(task);
    load.wakes ||= wakes;
    load.checkpoints.push(...checkpoints);
    for (const each of checkpoints) load.bytes += ("value" in each && each.value?.length) || 0;
    this.#core.committer.hurry();
    return outcome;
  }

  /** Adds to the task's log, and leaves it parked. */
  publish(task: TaskRef, event: DraftEvent): Promise<Outcome> {
    const { load, outcome } = this.#batchFor(task);
    load.events.push(event);
    load.bytes += event.json.length;
    return outcome;
  }

  #batchFor(task: TaskRef): { load: Load; outcome: Promise<Outcome> } {
    const open = this.#gathering.get(task.id);
    if (open && open.load.bytes < MAX_GATHERED_BYTES) return open;

    const load: Load = { events: [], checkpoints: [], bytes: 0 };
    const batch = { load, outcome: this.#commit(task, load) };
    this.#gathering.set(task.id, batch);
    return batch;
  }

  async #commit(task: TaskRef, load: Load): Promise<Outcome> {
    const { events, checkpoints } = load;
    const build = (): Write => {
      if (this.#gathering.get(task.id)?.load === load) this.#gathering.delete(task.id);
      return {
        events,
        checkpoints,
        schedule: load.wakes ? { kind: "wake" } : undefined,
      };
    };
    // Published chunks wait for company, as a lease's do.
    const outcome = await this.#core.committer.commit(task, build, true);
    if (!load.wakes) return outcome;

    const lease = this.#worker.leaseOf(task.id);
    if (lease) lease.notice();
    else this.#worker.wake();
    this.#core.store.hints?.announce(task.id);
    return outcome;
  }
}
