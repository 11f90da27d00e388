import type { Checkpoint } from "../tasks/checkpoints.ts";
import type { Cancel, Clock } from "../tasks/clock.ts";
import type { Lease } from "../tasks/lease.ts";
import type { Change } from "../tasks/write-buffer.ts";
import type { Question } from "./effects.ts";
import type { Questions } from "./questions.ts";
import type { Replay } from "./replay.ts";

/** A wait shorter than this is sat out in memory: parking and replaying would cost more. */
const LINGER_MS: number = 500;
/** How long a run that awaits other tasks must hear nothing before it is parked. */
const QUIET_MS: number = 250;

/**
 * Both grow with the run's operations, as the cost of a replay does. So a task of many waits or
 * many children is not replayed once for each, and replays take a small share of its time.
 */
const EXTRA_MS_PER_OPERATION: number = 2;
const LONGEST_EXTRA_MS: number = 10_000;

/** Whoever owes a signal has a deadline of its own. This is only so that every task has a due time. */
const SIGNAL_RECHECK_MS: number = 24 * 60 * 60 * 1000;

/**
 * What a run waits for: timers, answers, and signals from other tasks. Whenever the run is idle it
 * fires what is due, shows the next question, and parks the task if nothing else is left. Each
 * decision is tentative: if an answer or a signal is committed first, it is dropped and made again.
 */
export class Waits {
  readonly #clock: Clock;
  readonly #lease: Lease;
  readonly #replay: Replay;
  readonly #questions: Questions;
  /** Soonest first. */
  readonly #timers: { until: number; fire: () => void }[] = [];
  readonly #signals: Set<string> = new Set();
  #heardAt: number = 0;
  #decision: { change: Change; written: Promise<unknown> } | undefined;
  #cancelAlarm: Cancel | undefined;

  constructor(clock: Clock, lease: Lease, replay: Replay, questions: Questions) {
    this.#clock = clock;
    this.#lease = lease;
    this.#replay = replay;
    this.#questions = questions;
  }

  /** A question is the task's status, or is about to be. */
  get isAsking(): boolean {
    return this.#lease.task.question !== null || Boolean(this.#decision?.change.events?.length);
  }

  /** The run waits for nothing else, and each of these has its own limit. */
  get isBlocked(): boolean {
    const waiting = this.#timers.length + this.#questions.size + this.#signals.size;
    return waiting > 0 && waiting === this.#replay.open && this.#replay.isAwaited;
  }

  /** How many signals are still to come. */
  get expected(): number {
    return this.#signals.size;
  }

  /** Set while the lease is being given up. */
  get parking(): Promise<unknown> | undefined {
    return this.#decision?.change.schedule ? this.#decision.written : undefined;
  }

  at(until: number, fire: () => void): void {
    const index = this.#timers.findLastIndex((timer) => timer.until <= until) + 1;
    this.#timers.splice(index, 0, { until, fire });
    this.review();
  }

  ask(question: Question): void {
    this.#questions.add(question);
    this.review();
  }

  withdraw(name: string): void {
    this.#questions.withdraw(name);
    this.review();
  }

  expect(name: string): void {
    this.#signals.add(name);
    this.#heardAt = this.#clock.now();
  }

  /** Takes in what has been committed. */
  note(checkpoints: readonly Checkpoint[]): void {
    this.#questions.note(checkpoints);
    for (const checkpoint of checkpoints) {
      const isSignal = "operation" in checkpoint && checkpoint.operation === "delegate";
      if (isSignal && this.#signals.delete(checkpoint.name)) this.#heardAt = this.#clock.now();
    }
  }

  stop(): void {
    this.#cancelAlarm?.();
  }

  review(): void {
    const replay = this.#replay;
    if (!replay.isIdle || replay.isStopped || this.#decision || !this.#lease.isHeld) return;
    this.#cancelAlarm?.();
    if (this.#timers.length + this.#questions.size + this.#signals.size === 0) return;

    // In the order they fell due, so that a race ends the same however late the task is woken.
    const now = this.#clock.now();
    const upTo = Math.min(now, this.#questions.expiresAt);
    const firstLater = this.#timers.findIndex((timer) => timer.until > upTo);
    for (const timer of this.#timers.splice(0, firstLater < 0 ? Infinity : firstLater))
      timer.fire();

    const { change, dueAt: questionDueAt } = this.#questions.plan(now);
    const recheckAt = this.#signals.size > 0 ? now + SIGNAL_RECHECK_MS : Infinity;
    const dueAt = Math.min(this.#timers[0]?.until ?? Infinity, questionDueAt, recheckAt);
    const extra = Math.min(EXTRA_MS_PER_OPERATION * replay.size, LONGEST_EXTRA_MS);
    const quietAt = this.#signals.size > 0 ? this.#heardAt + QUIET_MS + extra : 0;
    const parkAt = this.isBlocked && dueAt - now > LINGER_MS + extra ? quietAt : Infinity;

    if (parkAt <= now) {
      this.#decide({ ...change, schedule: { kind: "release", dueAt } });
    } else if (change) {
      this.#decide(change);
    } else if (dueAt < Infinity) {
      this.#cancelAlarm = this.#clock.after(Math.min(dueAt, parkAt) - now, () => this.review());
    }
  }

  #decide(change: Change): void {
    // Parking alone is no progress, or a task could park and crash by turns for ever.
    const progressed = Boolean(change.events ?? change.checkpoints);
    const written = this.#lease.write({ ...change, progressed, tentative: true }).then(() => {
      this.#decision = undefined;
      this.review();
    });
    this.#decision = { change, written };
  }
}
