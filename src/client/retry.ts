import { isTransient, retryAfterOf } from "./errors.ts";
import type { Settings } from "./options.ts";
import { sleep } from "./time.ts";

/** Between half and all of the delay, so that clients cut off together do not return together. */
export function jittered(delay: number, { maxDelay }: Settings): number {
  return Math.min(delay, maxDelay) * (0.5 + Math.random() / 2);
}

/**
 * How much of `giveUpAfter` one failed try uses. Never all: the machine may have slept through it,
 * or its connection died in silence, and neither shows that the agent is out of reach now.
 */
export function costOfTry(duration: number, { giveUpAfter }: Settings): number {
  return Math.min(duration, giveUpAfter / 2);
}

/** The tries of one call, and the pauses between them. */
export class Retries {
  readonly #settings: Settings;
  readonly #signal: AbortSignal | undefined;
  #triedAt: number = performance.now();
  #outage: number = 0;
  #failures: number = 0;
  /** Once a task may exist, the limit is `giveUpAfter` alone, and not the number of tries. */
  isPatient: boolean = false;

  constructor(settings: Settings, signal: AbortSignal | undefined) {
    this.#settings = settings;
    this.#signal = signal;
  }

  /** Waits until the next try is due. False, at once, if there is to be none. */
  async pause(error: unknown): Promise<boolean> {
    const { attempts, retryDelay, giveUpAfter } = this.#settings;
    const backoff = jittered(retryDelay * 2 ** this.#failures++, this.#settings);
    const delay = retryAfterOf(error) + backoff;

    this.#outage += costOfTry(performance.now() - this.#triedAt, this.#settings) + delay;
    if (!isTransient(error) || this.#outage > giveUpAfter) return false;
    if (this.#failures >= attempts && !this.isPatient) return false;
    await sleep(delay, this.#signal);
    this.#triedAt = performance.now();
    return true;
  }

  /** For a call that does no harm if it is made twice. */
  async run<T>(call: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await call();
      } catch (error) {
        if (!(await this.pause(error))) throw error;
      }
    }
  }
}
