import { type QuestionInfo, questionOf } from "../protocol/extensions.ts";
import { textOf } from "../protocol/message.ts";
import { isInterrupted } from "../protocol/states.ts";
import type { Artifact, Message, Part, Task, TaskState, TaskStatus } from "../protocol/types.ts";
import { ClientError, type ClientErrorCode } from "./errors.ts";

/** What a paused task waits for. Only a Longhaul agent gives a name, an expiry and a schema. */
export interface Question extends Partial<QuestionInfo> {
  needs: "input" | "authorization";
  text: string;
  message?: Message;
}

export interface Result {
  /** COMPLETED, or the pause that `question` explains. A bare Message counts as COMPLETED. */
  state: TaskState;
  /** The text of the artifacts, one to a line; with no artifacts, that of the closing message. */
  text: string;
  /** The data of the artifact named `result`, or else the first data part. */
  data: unknown;
  files: Part[];
  artifacts: Artifact[];
  question?: Question;
  /** Absent if the answer was a bare Message. */
  task?: Task;
  message?: Message;
}

const BAD_ENDINGS: Readonly<Partial<Record<TaskState, [ClientErrorCode, string]>>> = {
  TASK_STATE_FAILED: ["TASK_FAILED", "failed"],
  TASK_STATE_REJECTED: ["TASK_REJECTED", "was rejected"],
  TASK_STATE_CANCELED: ["TASK_CANCELED", "was cancelled"],
};

/** Throws for a task that ended any way but COMPLETED. `said` is the last Message sent beside it. */
export function resultOfTask(task: Task, said?: Message): Result {
  const { state, message } = task.status;
  const [code, ending] = BAD_ENDINGS[state] ?? [];
  if (code) {
    const reason = textOf(message?.parts ?? []);
    throw new ClientError(code, `Task ${task.id} ${ending}${reason && `: ${reason}`}`, {
      taskId: task.id,
      task,
    });
  }

  const question = questionIn(task.status);
  const { artifacts = [] } = task;
  const closing = message ?? said;
  if (artifacts.length === 0 && closing && !question) return { ...resultOfMessage(closing), task };

  const text = artifacts.map(artifactText).filter(Boolean).join("\n");
  const content = {
    ...contentOf(artifacts.flatMap(({ parts }) => parts)),
    data: artifactData(artifacts),
  };
  return { state, text, ...content, artifacts, question, task, message };
}

export function resultOfMessage(message: Message): Result {
  const text = textOf(message.parts);
  return {
    state: "TASK_STATE_COMPLETED",
    text,
    ...contentOf(message.parts),
    artifacts: [],
    message,
  };
}

/** With nothing between the parts: where they divide depends on how they happened to arrive. */
export function artifactText({ parts }: Artifact): string {
  let text = "";
  for (const part of parts) text += part.text ?? "";
  return text;
}

/** What the agent returned, if that is data, and otherwise the first data that it published. */
export function artifactData(artifacts: readonly Artifact[]): unknown {
  const returned = artifacts.filter(({ name }) => name === "result");
  return contentOf([...returned, ...artifacts].flatMap(({ parts }) => parts)).data;
}

export function questionIn({ state, message }: TaskStatus): Question | undefined {
  if (!isInterrupted(state)) return undefined;
  const needs = state === "TASK_STATE_AUTH_REQUIRED" ? "authorization" : "input";
  return { ...questionOf(message), needs, text: textOf(message?.parts ?? []), message };
}

function contentOf(parts: Part[]): Pick<Result, "data" | "files"> {
  return {
    data: parts.find(({ data }) => data !== undefined)?.data,
    files: parts.filter(({ raw, url }) => (raw ?? url) !== undefined),
  };
}
