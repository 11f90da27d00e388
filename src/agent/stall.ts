import type { Cancel, Clock } from "../tasks/clock.ts";

export interface StallRule {
  timeout: number;
  /** Something with a limit of its own explains the silence. */
  isExcused(): boolean;
  onStall(): void;
}

/** An alarm that rings this late shows that the process was frozen, or its machine asleep. */
const FROZEN_MS: number = 60_000;

/** Notices a run that has committed nothing for too long. */
export class StallWatch {
  readonly #clock: Clock;
  readonly #rule: StallRule;
  #since: number = 0;
  #cancel: Cancel | undefined;

  constructor(clock: Clock, rule: StallRule) {
    this.#clock = clock;
    this.#rule = rule;
  }

  /** Starts the count again. The timer is left alone, since this happens on every commit. */
  reset(): void {
    this.#since = this.#clock.now();
    this.#cancel ??= this.#checkIn(this.#rule.timeout);
  }

  stop(): void {
    this.#cancel?.();
    this.#cancel = undefined;
  }

  #checkIn(delay: number): Cancel {
    const dueAt = this.#clock.now() + delay;
    return this.#clock.after(delay, () => this.#check(dueAt));
  }

  #check(dueAt: number): void {
    const now = this.#clock.now();
    if (this.#rule.isExcused() || now - dueAt > FROZEN_MS) this.#since = now;
    const left = this.#since + this.#rule.timeout - now;
    if (left > 0) this.#cancel = this.#checkIn(left);
    else this.#rule.onStall();
  }
}
