import { describeDuration } from "../protocol/duration.ts";
import { QUESTION_KEY, type QuestionInfo } from "../protocol/extensions.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import type { Cancel, Clock } from "../tasks/clock.ts";
import { agentMessage, type DraftEvent, statusEvent } from "../tasks/events.ts";
import type { Lease } from "../tasks/lease.ts";
import { type OpenQuestion, openQuestion } from "../tasks/question.ts";
import type { Change } from "../tasks/write-buffer.ts";
import { jsonSchemaOf } from "./answer.ts";
import type { Question } from "./effects.ts";
import type { Replay } from "./replay.ts";

/** A wait shorter than this is sat out in memory: parking and replaying would cost more. */
const LINGER_MS: number = 500;

/**
 * A run's timers and questions. Whenever the run is idle it fires what is due, shows the next
 * question, and parks the task if nothing else is left. Each decision is tentative: if an answer
 * is committed first, it is dropped and made again.
 */
export class Waits {
  readonly #clock: Clock;
  readonly #lease: Lease;
  readonly #replay: Replay;
  /** Soonest first. */
  readonly #timers: { until: number; fire: () => void }[] = [];
  /** In the order they were asked. */
  readonly #questions: Map<string, Question> = new Map();
  #decision: { change: Change; written: Promise<unknown> } | undefined;
  #cancelAlarm: Cancel | undefined;

  constructor(clock: Clock, lease: Lease, replay: Replay) {
    this.#clock = clock;
    this.#lease = lease;
    this.#replay = replay;
  }

  /** A question is the task's status, or is about to be. */
  get isAsking(): boolean {
    return this.#lease.task.question !== null || Boolean(this.#decision?.change.events?.length);
  }

  /** The run waits for nothing but timers and answers, each of which has its own limit. */
  get isBlocked(): boolean {
    const waiting = this.#timers.length + this.#questions.size;
    return waiting > 0 && waiting === this.#replay.open;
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
    this.#questions.set(question.name, question);
    this.review();
  }

  settled(checkpoints: readonly Checkpoint[]): void {
    for (const checkpoint of checkpoints) {
      if ("operation" in checkpoint && checkpoint.operation !== "artifact") {
        this.#questions.delete(checkpoint.name);
      }
    }
  }

  stop(): void {
    this.#cancelAlarm?.();
  }

  review(): void {
    const replay = this.#replay;
    if (!replay.isIdle || replay.isStopped || this.#decision || !this.#lease.isHeld) return;
    this.#cancelAlarm?.();
    if (this.#timers.length === 0 && this.#questions.size === 0) return;

    const now = this.#clock.now();
    const onRow = openQuestion(this.#lease.task);
    const asked = onRow && this.#questions.get(onRow.name);
    let shown = asked && onRow;

    // In the order they fell due, so that a race ends the same however late the task is woken.
    const firstLater = this.#timers.findIndex(
      (timer) => timer.until > Math.min(now, shown?.expiresAt ?? now),
    );
    for (const timer of this.#timers.splice(0, firstLater < 0 ? Infinity : firstLater))
      timer.fire();
    if (asked && onRow.expiresAt <= now) return this.#decide(this.#expiry(asked, now));

    const events: DraftEvent[] = [];
    const [next] = this.#questions.values();
    if (next && !shown) {
      const { operation, name, timeout, schema } = next;
      shown = { operation, name, expiresAt: now + timeout, hasSchema: schema !== undefined };
      events.push(this.#questionEvent(next, shown, now));
    }

    const dueAt = Math.min(this.#timers[0]?.until ?? Infinity, shown?.expiresAt ?? Infinity);
    if (this.isBlocked && dueAt - now > LINGER_MS) {
      // Older code asked it, and this code does not.
      if (onRow && !shown) events.push(statusEvent(this.#lease.task, "TASK_STATE_WORKING", now));
      this.#decide({ events, schedule: { kind: "release", dueAt } });
    } else if (events.length > 0) {
      this.#decide({ events });
    } else if (dueAt < Infinity) {
      this.#cancelAlarm = this.#clock.after(dueAt - now, () => this.review());
    }
  }

  #decide(change: Change): void {
    const written = this.#lease.write({ ...change, progressed: true, tentative: true }).then(() => {
      this.#decision = undefined;
      this.review();
    });
    this.#decision = { change, written };
  }

  #questionEvent(
    { operation, name, prompt, schema }: Question,
    open: OpenQuestion,
    now: number,
  ): DraftEvent {
    const { task } = this.#lease;
    const expiresAt = new Date(open.expiresAt).toISOString();
    const info: QuestionInfo = { name, expiresAt, schema: jsonSchemaOf(schema) };
    const state = operation === "ask" ? "TASK_STATE_INPUT_REQUIRED" : "TASK_STATE_AUTH_REQUIRED";
    return statusEvent(task, state, now, {
      message: agentMessage(task, prompt, { [QUESTION_KEY]: info }),
      question: JSON.stringify(open),
    });
  }

  #expiry({ operation, name, timeout }: Question, now: number): Change {
    const missing = operation === "ask" ? "answer to" : "authorization for";
    const reason = `Timed out: no ${missing} "${name}" came within ${describeDuration(timeout)}`;
    return {
      events: [statusEvent(this.#lease.task, "TASK_STATE_WORKING", now)],
      checkpoints: [{ kind: "expired", operation, name, reason }],
    };
  }
}
