import type { Claim } from "../store/leases.ts";
import type { Cancel, Clock } from "./clock.ts";
import type { Lease } from "./lease.ts";

/** A task that has been through this many crashes without progress fails. */
export const MAX_CRASHES: number = 5;

const FIRST_SUSPECT: number = MAX_CRASHES - 2;
const LAST_CHANCE: number = MAX_CRASHES - 1;
const SUSPECTS_AT_ONCE: number = 16;
const SHORTEST_PROBATION_MS: number = 1000;

export const UNSUSPECTED: Claim["crashes"] = [0, FIRST_SUSPECT - 1];

/**
 * Tells a task that crashes its process from the ones that were merely beside it. After three
 * crashes, tasks run in small groups; after four, one at a time, so the fifth has one suspect.
 */
export class Probation {
  readonly #clock: Clock;
  readonly #suspects: Map<Lease, Cancel> = new Map();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The claims to make, in turn. Each is worked out once the one before it has been made. */
  *openings(): Generator<Pick<Claim, "crashes" | "limit">> {
    if ([...this.#suspects.keys()].some((lease) => lease.task.crashes >= LAST_CHANCE)) return;
    yield {
      crashes: [FIRST_SUSPECT, FIRST_SUSPECT],
      limit: SUSPECTS_AT_ONCE - this.#suspects.size,
    };
    if (this.#suspects.size === 0) yield { crashes: [LAST_CHANCE, MAX_CRASHES * 1000], limit: 1 };
  }

  /** A suspect is cleared by progress, or by running twice as long as it did before the last crash. */
  watch(lease: Lease): void {
    const { crashes, lifetime } = lease.task;
    if (crashes < FIRST_SUSPECT) return;

    const period = Math.max(2 * lifetime, SHORTEST_PROBATION_MS);
    const clear = (): void => void lease.write({ progressed: true });
    this.#suspects.set(lease, this.#clock.after(period, clear));
  }

  /** Says whether it was a suspect. */
  dismiss(lease: Lease): boolean {
    this.#suspects.get(lease)?.();
    return this.#suspects.delete(lease);
  }
}
