import type { Store } from "../store/store.ts";

export type Cancel = () => void;

export interface Clock {
  now(): number;
  /**
   * Calls `ring` once, after `delay` milliseconds. A poll only looks for work, so a clock that
   * skips time need not stop for it, and may ring it early.
   */
  after(delay: number, ring: () => void, kind?: "poll"): Cancel;
}

/** A longer delay would make `setTimeout` fire at once. */
const LONGEST_TIMEOUT: number = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),

  after(delay: number, ring: () => void): Cancel {
    let timer: NodeJS.Timeout;
    const arm = (left: number): void => {
      timer =
        left > LONGEST_TIMEOUT
          ? setTimeout(arm, LONGEST_TIMEOUT, left - LONGEST_TIMEOUT)
          : setTimeout(ring, Math.max(left, 0));
    };
    arm(delay);
    return () => clearTimeout(timer);
  },
};

/** Nodes that share a store all go by its time, whatever their own clocks say. */
export function clockOf({ time }: Store): Clock {
  return { ...systemClock, now: time ?? systemClock.now };
}
