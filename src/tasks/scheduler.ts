import type { Cancel } from "./clock.ts";
import type { Environment } from "./core.ts";

/** Does what is due. It may return the milliseconds until more will be. */
export type Work = () => Promise<number | undefined | void>;

export interface Job {
  /** Runs the job within `delay` milliseconds, and after any run that is under way. */
  wake(delay?: number): void;
}

/** Runs the node's background work. A job never overlaps itself, and one that throws is tried again. */
export class Scheduler {
  readonly #environment: Environment;
  readonly #alarms: Map<Job, { at: number; cancel: Cancel }> = new Map();
  readonly #running: Set<Promise<void>> = new Set();
  #isStopped: boolean = false;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  /** Runs `work` now, and from then on at least every `interval` milliseconds. */
  every(name: string, interval: number, work: Work): Job {
    const { clock, log } = this.#environment;
    /** Set during a run: when the next one is wanted. */
    let nextAt: number | undefined;
    let isFailing = false;

    const run = async (): Promise<void> => {
      this.#alarms.delete(job);
      nextAt = Infinity;
      let delay = interval;
      try {
        delay = Math.min(interval, (await work()) ?? interval);
        isFailing = false;
      } catch (error) {
        // Once for each outage, not once for each try.
        if (!isFailing) log.error({ err: error, job: name }, "background work failed");
        isFailing = true;
      }
      if (!isFailing) delay = Math.min(delay, nextAt - clock.now());
      nextAt = undefined;
      job.wake(delay);
    };

    const job: Job = {
      wake: (delay = 0) => {
        const at = clock.now() + delay;
        if (nextAt !== undefined) nextAt = Math.min(nextAt, at);
        else if (!this.#isStopped) this.#setAlarm(job, at, delay, run);
      },
    };
    job.wake();
    return job;
  }

  /** Resolves once no job is running. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    for (const alarm of this.#alarms.values()) alarm.cancel();
    await Promise.all(this.#running);
  }

  #setAlarm(job: Job, at: number, delay: number, run: () => Promise<void>): void {
    const alarm = this.#alarms.get(job);
    if (alarm && alarm.at <= at) return;
    alarm?.cancel();

    const ring = (): void => {
      const running: Promise<void> = run().finally(() => this.#running.delete(running));
      this.#running.add(running);
    };
    this.#alarms.set(job, { at, cancel: this.#environment.clock.after(delay, ring, "poll") });
  }
}
