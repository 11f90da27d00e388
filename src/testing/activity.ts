import { type Content, toIncoming } from "../agent/content.ts";
import type { Agent } from "../agent/define.ts";
import { StepError } from "../agent/errors.ts";
import { failureOf } from "../agent/failure.ts";
import type { Step, TaskContext } from "../agent/task.ts";
import type { Lease } from "../tasks/lease.ts";
import { intercept, onTurn, overhear } from "./interception.ts";

interface Run {
  signal: AbortSignal;
  /** Operations that it has begun and has no result for. */
  open: number;
}

/** Knows whether the authors' code is at work, so that time is skipped only while it all waits. */
export class Activity {
  /** What `run` threw, by task. */
  readonly thrown: Map<string, unknown> = new Map();
  /** What `reply` last threw. */
  replyError: unknown;
  /** How many results the runs have been given. A replay gives them without a look at the clock. */
  results: number = 0;
  readonly #faults: unknown[] = [];
  readonly #runs: Set<Run> = new Set();
  /** An executor has no steps: it is at work for as long as it holds its task. */
  readonly #turns: Lease[] = [];
  readonly #work: Set<{ signal: AbortSignal }> = new Set();

  /** A run is awaiting something that is not recorded. */
  get isOutsideSteps(): boolean {
    return [...this.#runs].some(({ open, signal }) => open === 0 && !signal.aborted);
  }

  get isInStep(): boolean {
    const isExecuting = this.#turns.some(({ isHeld }) => isHeld);
    return isExecuting || [...this.#work].some(({ signal }) => !signal.aborted);
  }

  /** A step is running, even if it has been told to stop. */
  get hasSteps(): boolean {
    return this.#work.size > 0;
  }

  /** What has been thrown since the last call that a caller would know only as "an internal error". */
  takeFaults(): unknown[] {
    return this.#faults.splice(0);
  }

  /** The same agent, watched. */
  watch(agent: Agent): Agent {
    const { reply } = agent;
    return {
      ...agent,
      run: (task) => this.#run(agent, task),
      engine: onTurn(
        agent,
        (lease) => this.#turns.push(lease),
        (taskId, thrown) => this.#threw(taskId, thrown, true),
      ),
      reply:
        reply &&
        (async (...args) => {
          try {
            return await reply.apply(agent, args);
          } catch (error) {
            this.replyError = error;
            throw error;
          }
        }),
    };
  }

  /** Counts `work` as a step for as long as it runs. */
  async during<T>(signal: AbortSignal, work: () => T): Promise<Awaited<T>> {
    const entry = { signal };
    this.#work.add(entry);
    try {
      return await work();
    } finally {
      this.#work.delete(entry);
    }
  }

  async #run(agent: Agent, task: TaskContext): Promise<unknown> {
    const run: Run = { signal: task.signal, open: 0 };
    const stepErrors = new Map<string, unknown>();

    const watched = intercept(task, (operation, [name, ...rest], proceed) => {
      const [fn] = rest;
      if (operation === "step" && typeof fn === "function") {
        rest[0] = (step: Step): Promise<unknown> =>
          this.during(step.signal, () => fn(step)).catch((error) => {
            stepErrors.set(name, error);
            throw error;
          });
      }
      run.open++;
      return overhear(proceed(name, ...rest), () => {
        run.open--;
        this.results++;
      });
    });

    this.#runs.add(run);
    try {
      const result = await agent.run(watched);
      // The run would refuse it out of this sight, and the test would show only "an internal error".
      if (result !== undefined) toIncoming(result as Content, "What run returned");
      return result;
    } catch (thrown) {
      // `task.fail` and `task.reject` throw too, once they have ended the task.
      if (!run.signal.aborted) {
        const error = (thrown instanceof StepError && stepErrors.get(thrown.step)) || thrown;
        this.#threw(task.id, error, failureOf(thrown, "").isInternal);
      }
      throw thrown;
    } finally {
      this.#runs.delete(run);
    }
  }

  #threw(taskId: string, error: unknown, isInternal: boolean): void {
    // After a crash, a replay throws again.
    if (this.thrown.has(taskId)) return;
    this.thrown.set(taskId, error);
    if (isInternal) this.#faults.push(error);
  }
}
