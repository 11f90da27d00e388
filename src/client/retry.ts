import { isTransient, retryAfterOf } from "./errors.ts";
import type { Settings } from "./options.ts";
import { sleep } from "./time.ts";

/** Between half and all of the delay, so that clients cut off together do not return together. */
export function jittered(delay: number, { maxDelay }: Settings): number {
  return Math.min(delay, maxDelay) * (0.5 + Math.random() / 2);
}

/** The tries of one call, and the pauses between them. */
export class Retries {
  readonly #settings: Settings;
  readonly #signal: AbortSignal | undefined;
  readonly #start: number = performance.now();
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

    const isTooLate = performance.now() + delay - this.#start > giveUpAfter;
    if (!isTransient(error) || isTooLate) return false;
    if (this.#failures >= attempts && !this.isPatient) return false;
    await sleep(delay, this.#signal);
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
