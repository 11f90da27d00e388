import { after } from "../client/time.ts";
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

export const systemClock: Clock = { now: () => Date.now(), after };

/** Nodes that share a store all go by its time, whatever their own clocks say. */
export function clockOf({ time }: Store): Clock {
  return { ...systemClock, now: time ?? systemClock.now };
}
