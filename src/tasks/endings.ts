import { describeDuration } from "../protocol/duration.ts";
import { ProtocolError } from "../protocol/errors.ts";
import { LIMIT_KEY } from "../protocol/lineage.ts";
import type { TaskRow } from "../store/rows.ts";
import type { Core } from "./core.ts";
import { type Ending, endEvent } from "./events.ts";
import type { TaskAt } from "./reading.ts";
import type { Job } from "./scheduler.ts";
import { readSpending } from "./spending.ts";
import type { Worker } from "./worker.ts";

const POLL_MS: number = 1000;
const SWEEP_SIZE: number = 200;

/**
 * Ends tasks from outside. It takes neither the lease nor the agent's help, so it works on a
 * task that is parked, queued, stranded, running elsewhere or ignoring its signal.
 */
export class Endings {
  readonly #core: Core;
  readonly #worker: Worker;
  #sweeping: Job | undefined;

  constructor(core: Core, worker: Worker) {
    this.#core = core;
    this.#worker = worker;
  }

  start(): void {
    this.#sweeping = this.#core.scheduler.every("deadlines", POLL_MS, () => this.#failOverdue());
  }

  expect(deadlineAt: number): void {
    this.#sweeping?.wake(deadlineAt - this.#core.clock.now());
  }

  async cancel(task: TaskRow, by: string, reason: string | undefined): Promise<TaskAt> {
    const cancelled = await this.#end(task, {
      state: "TASK_STATE_CANCELED",
      reason: reason ? `Cancelled by ${by}: ${reason}` : `Cancelled by ${by}`,
      metadata: { cancelledBy: by, cancelReason: reason },
    });
    if (cancelled) return cancelled;

    throw new ProtocolError("TASK_NOT_CANCELABLE", `Task ${task.id} has already ended`, {
      taskId: task.id,
    });
  }

  async #failOverdue(): Promise<number | undefined> {
    const { store, clock } = this.#core;
    const [nearest] = await store.tasks.nearestDeadlines(1);
    if (!nearest) return undefined;
    const wait = (nearest.deadlineAt as number) - clock.now();
    if (wait > 0) return wait;

    const tasks = await store.tasks.nearestDeadlines(SWEEP_SIZE);
    await Promise.all(
      tasks.map((task) => {
        const deadlineAt = task.deadlineAt as number;
        if (deadlineAt > clock.now()) return undefined;
        const allowed = describeDuration(deadlineAt - task.createdAt);
        const reason = `The task passed its deadline of ${allowed}`;
        return this.#end(task, {
          state: "TASK_STATE_FAILED",
          reason,
          metadata: { [LIMIT_KEY]: "deadline" },
        });
      }),
    );
    return 0;
  }

  /** Undefined if the task had ended already. */
  async #end(task: TaskRow, ending: Ending): Promise<TaskAt | undefined> {
    const { committer, clock } = this.#core;
    const metadata = { usage: await readSpending(this.#core, task), ...ending.metadata };
    const outcome = await committer.commit(task, () => ({
      events: [endEvent(task, clock.now(), { ...ending, metadata })],
    }));
    if (outcome.kind !== "applied") return undefined;

    this.#worker.leaseOf(task.id)?.notice();
    this.#worker.handlerOf(task)?.ended?.(task);
    return { id: task.id, generation: outcome.generation };
  }
}
