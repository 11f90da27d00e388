import type { Cancel, Clock } from "../tasks/clock.ts";

export interface StallRule {
  timeout: number;
  /** Something with a limit of its own explains the silence. */
  isExcused(): boolean;
  onStall(): void;
}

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
    this.#cancel ??= this.#clock.after(this.#rule.timeout, () => this.#check());
  }

  stop(): void {
    this.#cancel?.();
    this.#cancel = undefined;
  }

  #check(): void {
    if (this.#rule.isExcused()) this.#since = this.#clock.now();
    const left = this.#since + this.#rule.timeout - this.#clock.now();
    if (left > 0) this.#cancel = this.#clock.after(left, () => this.#check());
    else this.#rule.onStall();
  }
}
