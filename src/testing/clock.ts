import { AsyncResource } from "node:async_hooks";
import type { Cancel, Clock } from "../tasks/clock.ts";

interface Alarm {
  at: number;
  ring: () => void;
  isPoll: boolean;
}

/** A clock that stands still until it is moved. It holds no timer, so it keeps no process alive. */
export class VirtualClock implements Clock {
  /** Grows whenever the clock is used. Nearly all that the runtime does looks at the time. */
  uses: number = 0;
  #time: number = Date.now();
  readonly #alarms: Set<Alarm> = new Set();
  /** Alarms ring in the test's own context, so that what they begin is not taken for an agent's code. */
  readonly #scope: AsyncResource = new AsyncResource("VirtualClock");

  /** The time, for an onlooker whose look is no sign of work. */
  get time(): number {
    return this.#time;
  }

  /** When the next alarm that is not a poll rings. */
  get nextAlarm(): number {
    return [...this.#alarms].reduce(
      (next, { at, isPoll }) => (isPoll ? next : Math.min(next, at)),
      Infinity,
    );
  }

  now(): number {
    this.uses++;
    return this.#time;
  }

  after(delay: number, ring: () => void, kind?: "poll"): Cancel {
    const alarm = { at: this.now() + delay, ring, isPoll: kind === "poll" };
    this.#alarms.add(alarm);
    if (delay <= 0) this.#ringSoon(alarm);
    return () => void this.#alarms.delete(alarm);
  }

  /** Rings what is then due, in order. */
  moveTo(time: number): void {
    this.#time = Math.max(this.now(), time);
    const due = [...this.#alarms].filter(({ at }) => at <= this.#time);
    for (const alarm of due.sort((a, b) => a.at - b.at)) this.#ringSoon(alarm);
  }

  /** Has the background work look now for what it would otherwise find a moment later. */
  poll(): void {
    for (const alarm of this.#alarms) if (alarm.isPoll) this.#ringSoon(alarm);
  }

  #ringSoon(alarm: Alarm): void {
    setImmediate(() => {
      if (!this.#alarms.delete(alarm)) return;
      this.uses++;
      this.#scope.runInAsyncScope(alarm.ring);
    });
  }
}
