import { textOf } from "../protocol/message.ts";
import type { NewTask } from "../store/rows.ts";
import type { Question } from "./effects.ts";
import { AgentError } from "./errors.ts";
import type { StepCall } from "./steps.ts";

/** A question that has waited too long for its caller. */
export interface Escalation {
  queue: string;
  taskId: string;
  contextId: string;
  agent: string;
  /** The name of the question. */
  question: string;
  prompt: string;
  expiresAt: Date;
  /** The same if this notification is repeated. */
  key: string;
  signal: AbortSignal;
}

export interface EscalationQueue {
  /** Called at least once for each question, and again, with backoff, for as long as it throws. */
  notify?(escalation: Escalation): unknown;
}

export type Queues = Readonly<Record<string, EscalationQueue>>;

export function requireQueue(queues: Queues, name: string): EscalationQueue {
  if (Object.hasOwn(queues, name)) return queues[name] as EscalationQueue;
  throw new AgentError(
    "UNKNOWN_QUEUE",
    `There is no queue named "${name}"`,
    "Add it to the option queues",
  );
}

/** The notification, as a step of the task, so that it survives a crash and is retried. */
export function notification(
  queues: Queues,
  task: NewTask,
  question: Question,
  expiresAt: number,
): StepCall {
  const queue = question.escalate?.to as string;
  const { id: taskId, contextId, agent } = task;
  const about = {
    queue,
    taskId,
    contextId,
    agent,
    question: question.name,
    prompt: textOf(question.prompt),
  };

  return {
    operation: "step",
    name: `${question.name}/notify`,
    timeout: 30_000,
    retry: { attempts: 20, delay: 1000, factor: 2, maxDelay: 600_000 },
    fn: async ({ key, signal }) => {
      await requireQueue(queues, queue).notify?.({
        ...about,
        expiresAt: new Date(expiresAt),
        key,
        signal,
      });
    },
  };
}
