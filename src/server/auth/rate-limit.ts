import { LRUCache } from "lru-cache";
import { ProtocolError } from "../../protocol/errors.ts";
import type { Clock } from "../../tasks/clock.ts";

/** Past this many, the caller who was heard from longest ago starts afresh. */
const MAX_CALLERS: number = 100_000;

/** A token bucket for each caller, on this node. */
export class RateLimit {
  readonly #clock: Clock;
  readonly #period: number;
  readonly #buckets: LRUCache<string, { spent: number; at: number }> = new LRUCache({
    max: MAX_CALLERS,
  });

  constructor(clock: Clock, period: number) {
    this.#clock = clock;
    this.#period = period;
  }

  /** Counts one request. One that is refused costs nothing. */
  spend(account: string, limit: number): void {
    if (limit === Infinity) return;
    const now = this.#clock.now();
    const last = this.#buckets.get(account) ?? { spent: 0, at: now };
    const regained = (Math.max(now - last.at, 0) * limit) / this.#period;
    const spent = Math.max(last.spent - regained, 0) + 1;
    if (spent <= limit) return void this.#buckets.set(account, { spent, at: now });

    const rate = `${limit} requests in ${this.#period / 1000} s (callerLimits.requests)`;
    throw new ProtocolError("OVERLOADED", `This caller has reached the limit of ${rate}`, {
      hint: "Send the request again later",
      retryAfterSeconds: Math.ceil(((spent - limit) * this.#period) / limit / 1000),
    });
  }
}
