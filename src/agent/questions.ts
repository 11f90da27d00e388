import { describeDuration } from "../protocol/duration.ts";
import { QUESTION_KEY, type QuestionInfo } from "../protocol/extensions.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import { agentMessage, type DraftEvent, statusEvent } from "../tasks/events.ts";
import { derivedId } from "../tasks/ids.ts";
import type { LeasedTask } from "../tasks/lease.ts";
import { type OpenQuestion, openQuestion } from "../tasks/question.ts";
import type { Spending } from "../tasks/spending.ts";
import type { Change } from "../tasks/write-buffer.ts";
import { jsonSchemaOf } from "./answer.ts";
import type { Question } from "./effects.ts";

/** What the questions need next. */
export interface QuestionPlan {
  change?: Change;
  /** When they will next need something, once that change is made. */
  dueAt: number;
}

/** A run's unanswered questions. They are shown one at a time, in the order they were asked. */
export class Questions {
  readonly #task: LeasedTask;
  readonly #onEscalated: (question: Question, expiresAt: number) => void;
  readonly #spending: Spending;
  readonly #pending: Map<string, Question> = new Map();
  readonly #withdrawn: Set<string> = new Set();
  /** Those whose queue this run has yet to be told of. */
  readonly #toNotify: Set<string> = new Set();
  readonly #escalated: Set<string> = new Set();

  constructor(
    task: LeasedTask,
    spending: Spending,
    onEscalated: (question: Question, expiresAt: number) => void,
  ) {
    this.#task = task;
    this.#spending = spending;
    this.#onEscalated = onEscalated;
  }

  get size(): number {
    return this.#pending.size;
  }

  /** When the question that is shown runs out. */
  get expiresAt(): number {
    return openQuestion(this.#task)?.expiresAt ?? Infinity;
  }

  add(question: Question): void {
    this.#pending.set(question.name, question);
  }

  withdraw(name: string): void {
    if (this.#pending.has(name)) this.#withdrawn.add(name);
  }

  /** Takes in what has been committed. */
  note(checkpoints: readonly Checkpoint[]): void {
    for (const checkpoint of checkpoints) {
      if (checkpoint.kind === "escalated") {
        this.#escalated.add(checkpoint.name);
        this.#toNotify.add(checkpoint.name);
      } else if ("operation" in checkpoint && checkpoint.operation !== "artifact") {
        this.#pending.delete(checkpoint.name);
        this.#withdrawn.delete(checkpoint.name);
      }
    }
  }

  plan(now: number): QuestionPlan {
    const [withdrawn] = this.#withdrawn;
    if (withdrawn !== undefined)
      return this.#close(this.#pending.get(withdrawn) as Question, "Withdrawn", now);

    // What is shown stays until it is settled, even if this run has yet to reach it, or never will:
    // an answer that is on its way must not meet another question.
    const open = openQuestion(this.#task);
    if (!open) return this.#showNext(now);

    const { operation, name, timeout } = open;
    if (open.expiresAt <= now) {
      const missing = operation === "ask" ? "answer to" : "authorization for";
      return this.#close(
        open,
        `Timed out: no ${missing} "${name}" came within ${describeDuration(timeout)}`,
        now,
      );
    }

    const question = this.#pending.get(name);
    const escalate = question?.escalate;
    if (escalate && this.#toNotify.delete(name)) this.#onEscalated(question, open.expiresAt);
    if (!escalate || this.#escalated.has(name)) return { dueAt: open.expiresAt };

    const escalateAt = open.expiresAt - timeout + escalate.after;
    if (escalateAt > now) return { dueAt: escalateAt };
    const checkpoints: Checkpoint[] = [{ kind: "escalated", name, queue: escalate.to }];
    return {
      change: { events: [this.#event(question, open, now, escalate.to)], checkpoints },
      dueAt: now,
    };
  }

  #showNext(now: number): QuestionPlan {
    const [question] = this.#pending.values();
    if (!question) return { dueAt: Infinity };

    const { operation, name, timeout, schema, escalate } = question;
    const open: OpenQuestion = {
      operation,
      name,
      timeout,
      expiresAt: now + timeout,
      hasSchema: schema !== undefined,
    };
    return {
      change: { events: [this.#event(question, open, now)] },
      dueAt: now + (escalate?.after ?? timeout),
    };
  }

  #close({ operation, name }: Question | OpenQuestion, reason: string, now: number): QuestionPlan {
    const isShown = openQuestion(this.#task)?.name === name;
    const events = isShown ? [statusEvent(this.#task, "TASK_STATE_WORKING", now)] : [];
    return {
      change: { events, checkpoints: [{ kind: "expired", operation, name, reason }] },
      dueAt: now,
    };
  }

  #event(question: Question, open: OpenQuestion, now: number, queue?: string): DraftEvent {
    const { operation, name, prompt, schema, jsonSchema = jsonSchemaOf(schema) } = question;
    const expiresAt = new Date(open.expiresAt).toISOString();
    const info: QuestionInfo = { name, expiresAt, schema: jsonSchema, queue };
    const state = operation === "ask" ? "TASK_STATE_INPUT_REQUIRED" : "TASK_STATE_AUTH_REQUIRED";

    // One id however often it is shown, so that the history holds it once.
    const message = {
      ...agentMessage(this.#task, prompt, { [QUESTION_KEY]: info }),
      messageId: derivedId(this.#task.id, `question ${name}`),
    };
    return statusEvent(this.#task, state, now, {
      message,
      metadata: { usage: this.#spending.total },
      question: JSON.stringify(open),
    });
  }
}
