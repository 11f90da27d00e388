import { setTimeout as pause, setImmediate as turn } from "node:timers/promises";
import { LonghaulError } from "../protocol/errors.ts";
import type { Activity } from "./activity.ts";
import type { VirtualClock } from "./clock.ts";
import type { Host } from "./host.ts";

export interface Scene {
  clock: VirtualClock;
  hosts: readonly Host[];
  activities: readonly Activity[];
  /** Resolves once the servers are up, and throws if they never will be again. */
  ready(): Promise<void>;
}

/** The runtime is quiet once this many turns of the event loop have passed with no sign of work. */
const QUIET_TURNS: number = 30;
/** While the authors' code is waited for, time passes as it really does, this much at a time. */
const TICK_MS: number = 50;
/** How long a task that is ready waits for code beside it, which may be meant never to end. */
const GRACE_MS: number = 1000;
const MAX_JUMPS: number = 1000;

/** Moves time: from each thing that is due to the next, and only when everything waits. */
export class Pace {
  readonly #scene: Scene;
  #polledAfter: number = 0;
  #waiters: number = 0;
  #ticker: NodeJS.Timeout | undefined;

  constructor(scene: Scene) {
    this.#scene = scene;
  }

  /** Lets time pass while `work` is awaited, so that a timeout can end it. */
  async during<T>(work: Promise<T>): Promise<T> {
    const { clock } = this.#scene;
    if (this.#waiters++ === 0) {
      this.#ticker = setInterval(() => clock.moveTo(clock.time + TICK_MS), TICK_MS);
    }
    try {
      return await work;
    } finally {
      if (--this.#waiters === 0) clearInterval(this.#ticker);
    }
  }

  /** Resolves once the runtime has done all that it can without a timer or the outside world. */
  async quiet(): Promise<void> {
    const { clock, activities } = this.#scene;
    const signs = (): number => activities.reduce((sum, { results }) => sum + results, clock.uses);
    for (let turns = 0; turns < QUIET_TURNS; ) {
      const before = signs();
      await turn();
      turns = signs() === before ? turns + 1 : 0;
    }
  }

  /** Resolves once the runtime is quiet and `holds` is true. */
  async until(holds: () => boolean | Promise<boolean>): Promise<void> {
    await this.quiet();
    if (await holds()) return;

    const poll = async (): Promise<void> => {
      do await pause(1).then(() => this.quiet());
      while (!(await holds()));
    };
    await this.during(poll());
  }

  /** Resolves once nothing more will happen unless time passes. `midStep` does not wait for code. */
  rest(midStep: boolean): Promise<void> {
    return this.#rest(async () => midStep);
  }

  async skipTo(time: number, midStep: boolean): Promise<void> {
    do await this.rest(midStep);
    while (await this.#jump(time));
  }

  /** Skips whatever is waited for until `isReady`, or until nothing is. */
  async runUntil(isReady: () => Promise<boolean>, maySkip: boolean): Promise<void> {
    let leaveAt: number | undefined;
    const hasWaitedEnough = async (): Promise<boolean> => {
      if (!(await isReady())) return false;
      leaveAt ??= performance.now() + GRACE_MS;
      return performance.now() > leaveAt;
    };

    for (let jumps = 0; jumps < MAX_JUMPS; jumps++) {
      await this.#rest(hasWaitedEnough);
      if (!maySkip || (await isReady()) || !(await this.#jump(Infinity))) return;
    }
    const problem = `The task has neither ended nor asked anything after ${MAX_JUMPS} waits`;
    throw new LonghaulError("ENDLESS_TASK", problem, {
      hint: "If it is meant to go on for ever, set autoSkip to false and move time with skip",
    });
  }

  async #rest(mayLeaveCode: () => Promise<boolean>): Promise<void> {
    const { clock, hosts, activities, ready } = this.#scene;
    const isAtRest = async (): Promise<boolean> => {
      await ready();
      const isCodeRunning = activities.some((each) => each.isInStep || each.isOutsideSteps);
      return !hosts.some((host) => host.isAnswering) && (!isCodeRunning || mayLeaveCode());
    };

    for (await ready(); ; clock.poll()) {
      await this.until(isAtRest);
      // A commit may have left work that only a poll finds, such as a child to cancel.
      const commits = hosts.reduce((sum, host) => sum + host.commits, 0);
      if (commits === this.#polledAfter) return;
      this.#polledAfter = commits;
    }
  }

  /** To the next thing that is due, or to `limit`. False if there was nowhere to go. */
  async #jump(limit: number): Promise<boolean> {
    const { clock, hosts } = this.#scene;
    const { uses } = clock;
    const dues = await Promise.all(hosts.map((host) => host.nextDue()));
    // Another call has set something going meanwhile.
    if (clock.uses !== uses) return true;

    const next = Math.min(clock.nextAlarm, ...dues, limit);
    if (next === Infinity || clock.time >= limit) return false;
    clock.moveTo(next);
    clock.poll();
    return true;
  }
}
