/** Events on their way into the log and out of it. Each is serialised here, once. */

import { randomUUID } from "node:crypto";
import { DISCARD_KEY } from "../protocol/extensions.ts";
import type {
  Artifact,
  Message,
  Metadata,
  Part,
  TaskEvent,
  TaskState,
  TaskStatus,
} from "../protocol/types.ts";
import type { Usage } from "../protocol/usage.ts";
import type { StoredEvents } from "../store/log.ts";
import type { NewTask, TaskRow } from "../store/rows.ts";
import { derivedId } from "./ids.ts";
import { isoTime } from "./iso-time.ts";

/** What an event, or a log line, says about its task. */
export type TaskRef = Pick<TaskRow, "id" | "contextId" | "agent" | "partialArtifacts"> &
  Partial<Pick<TaskRow, "createdAt" | "parentId" | "trace" | "question">>;

/** An event that has no number yet. Its JSON ends with its `metadata`, where the number will go. */
export interface DraftEvent {
  json: string;
  status?: { state: TaskState; at: number; question: string | null };
  /** A status that says how the work goes and does not change the state. */
  isProgress?: boolean;
}

/** A committed event, as it is sent. */
export interface LoggedEvent {
  generation: number;
  json: string;
  /** The state that it puts the task in; absent for an artifact update. */
  state?: TaskState;
}

export interface StatusDetails {
  message?: Message;
  metadata?: Metadata;
  question?: string;
}

export function agentMessage(task: TaskRef, parts: Part[], metadata?: Metadata): Message {
  const { id: taskId, contextId } = task;
  return { messageId: randomUUID(), role: "ROLE_AGENT", parts, taskId, contextId, metadata };
}

/** Another agent's message, with this task's ids in place of its own. */
export function adopted(task: TaskRef, message: Message): Message {
  const messageId = derivedId(task.id, `message ${message.messageId}`);
  return {
    ...message,
    messageId,
    taskId: task.id,
    contextId: task.contextId,
    referenceTaskIds: undefined,
  };
}

export function submittedEvent(
  task: NewTask,
  message: Message,
  metadata: Metadata = {},
): DraftEvent {
  const state: TaskState = "TASK_STATE_SUBMITTED";
  const { id, contextId, createdAt: at } = task;
  const status: TaskStatus = { state, timestamp: isoTime(at) };
  return {
    json: JSON.stringify({ task: { id, contextId, status, history: [message], metadata } }),
    status: { state, at, question: null },
  };
}

export function statusEvent(
  task: TaskRef,
  state: TaskState,
  at: number,
  { message, metadata = {}, question }: StatusDetails = {},
): DraftEvent {
  const status: TaskStatus = { state, message, timestamp: isoTime(at) };
  const statusUpdate = { taskId: task.id, contextId: task.contextId, status, metadata };
  return {
    json: JSON.stringify({ statusUpdate }),
    status: { state, at, question: question ?? null },
  };
}

export function progressEvent(task: TaskRef, at: number, text: string): DraftEvent {
  const message = agentMessage(task, [{ text }]);
  return { isProgress: true, ...statusEvent(task, "TASK_STATE_WORKING", at, { message }) };
}

export function usageEvent(task: TaskRef, at: number, usage: Usage | undefined): DraftEvent {
  return {
    ...statusEvent(task, "TASK_STATE_WORKING", at, { metadata: { usage } }),
    isProgress: true,
  };
}

export interface Ending {
  state: TaskState;
  /** For the caller to read. */
  reason?: string;
  /** Another agent's closing message, to pass on in place of a reason. */
  message?: Message;
  /** Another agent's artifacts, to publish as the task ends. */
  artifacts?: Artifact[];
  metadata?: Metadata;
}

export function endEvent(
  task: TaskRef,
  at: number,
  { state, reason, message, metadata }: Ending,
): DraftEvent {
  return statusEvent(task, state, at, {
    message:
      reason === undefined
        ? message && adopted(task, message)
        : agentMessage(task, [{ text: reason }]),
    metadata: discardsPartialArtifacts(task, state)
      ? { ...metadata, [DISCARD_KEY]: true }
      : metadata,
  });
}

/** Whether a task that has ended in `state` withholds the artifacts that it never sealed. */
export function discardsPartialArtifacts(task: TaskRef, state: TaskState): boolean {
  return task.partialArtifacts === "discard" && state !== "TASK_STATE_COMPLETED";
}

export function artifactEvent(
  task: TaskRef,
  artifact: Artifact,
  append: boolean,
  lastChunk: boolean,
): DraftEvent {
  const artifactUpdate = {
    taskId: task.id,
    contextId: task.contextId,
    artifact,
    append,
    lastChunk: lastChunk || undefined,
    metadata: {},
  };
  return { json: JSON.stringify({ artifactUpdate }) };
}

/** Writes the generation into a draft's trailing `metadata` without parsing the rest. */
export function numbered(json: string, generation: number, state?: TaskState): LoggedEvent {
  const comma = json.endsWith("{}}}") ? "" : ",";
  return { generation, json: `${json.slice(0, -3)}${comma}"generation":${generation}}}}`, state };
}

export function isArtifactUpdate(json: string): boolean {
  return json.startsWith('{"artifactUpdate"');
}

/** The events of stored rows that are numbered above `after`. */
export function loggedEvents(rows: readonly StoredEvents[], after: number): LoggedEvent[] {
  const events: LoggedEvent[] = [];
  for (const row of rows) {
    const lines = row.payload.split("\n");
    let generation = row.generation - lines.length;
    for (const line of lines) {
      if (++generation > after) events.push(numbered(line, generation, stateOf(line)));
    }
  }
  return events;
}

export function parseEvent(event: { json: string }): TaskEvent {
  return JSON.parse(event.json) as TaskEvent;
}

function stateOf(json: string): TaskState | undefined {
  if (isArtifactUpdate(json)) return undefined;
  // A status precedes anything that a user wrote, so the first match is the event's own.
  return /"status":\{"state":"(\w+)"/.exec(json)?.[1] as TaskState;
}
