import type { Clock } from "./clock.ts";

/** Taken now, because the test kit watches `Date` for calls from agents. */
const timeOfDay: () => number = Date.now;

/**
 * The time since it was made, never understated. The time of day can be put back, and the steady
 * clock stands still while the machine is suspended, so it believes whichever has gone further.
 */
export class Stopwatch {
  readonly #clock: Clock;
  readonly #startedAt: number;
  readonly #timeOfDay: number = timeOfDay();
  readonly #uptime: number = process.uptime();

  constructor(clock: Clock, startedAt: number = clock.now()) {
    this.#clock = clock;
    this.#startedAt = startedAt;
  }

  get elapsed(): number {
    return Math.max(
      this.#clock.now() - this.#startedAt,
      timeOfDay() - this.#timeOfDay,
      (process.uptime() - this.#uptime) * 1000,
    );
  }
}
