/**
 * Tasks, messages and their updates, to and from A2A 0.3. Fields are written out, because V8 is
 * many times slower to build an object that has a field after a spread.
 */

import { isRecord } from "../spelling.ts";
import type {
  Artifact,
  Message,
  Metadata,
  StreamResponse,
  Task,
  TaskState,
  TaskStatus,
} from "../types.ts";
import { readPart, writePart } from "./parts.ts";
import type { Dialect } from "./version.ts";

/** The member of a 1.0 `StreamResponse` that each `kind` stands for. */
export const KINDS: ReadonlyMap<unknown, "task" | "message" | "statusUpdate" | "artifactUpdate"> =
  new Map([
    ["task", "task"],
    ["message", "message"],
    ["status-update", "statusUpdate"],
    ["artifact-update", "artifactUpdate"],
  ] as const);

/** The fields that lead to parts. Nothing else is entered, so `metadata` and `data` stay as they are. */
const HOLDERS: readonly string[] = [
  ...KINDS.values(),
  "status_update",
  "artifact_update",
  "status",
  "artifact",
  "artifacts",
  "history",
];

export function writeState(state: TaskState, dialect: Dialect): string {
  if (dialect === "proto") return state.replace("CANCELED", "CANCELLED");
  if (state === "TASK_STATE_UNSPECIFIED") return "unknown";
  return state.replace("TASK_STATE_", "").replace("_", "-").toLowerCase();
}

export function writeMessage(message: Message, dialect: Dialect): Metadata {
  const { messageId, contextId, taskId, role, metadata, extensions, referenceTaskIds } = message;
  const parts = message.parts.map((part) => writePart(part, dialect));
  // The protobuf Message has no referenceTaskIds, and Python's reader refuses an unknown field.
  if (dialect === "proto")
    return { messageId, contextId, taskId, metadata, extensions, role, content: parts };

  const word = role === "ROLE_USER" ? "user" : "agent";
  return {
    kind: "message",
    messageId,
    contextId,
    taskId,
    metadata,
    extensions,
    role: word,
    parts,
    referenceTaskIds,
  };
}

export function writeTask(task: Task, dialect: Dialect): Metadata {
  return {
    kind: dialect === "schema" ? "task" : undefined,
    id: task.id,
    contextId: task.contextId,
    metadata: task.metadata,
    status: writeStatus(task.status, dialect),
    artifacts: task.artifacts?.map((artifact) => writeArtifact(artifact, dialect)),
    history: task.history?.map((message) => writeMessage(message, dialect)),
  };
}

/** One event of a stream, or the answer to a send. `final` says that the stream ends with it. */
export function writeEvent(event: StreamResponse, dialect: Dialect, final: boolean): Metadata {
  const isProto = dialect === "proto";
  if ("artifactUpdate" in event) {
    const { taskId, contextId, append, lastChunk, metadata } = event.artifactUpdate;
    const artifact = writeArtifact(event.artifactUpdate.artifact, dialect);
    const kind = isProto ? undefined : "artifact-update";
    const artifactUpdate = { kind, taskId, contextId, artifact, append, lastChunk, metadata };
    return isProto ? { artifactUpdate } : artifactUpdate;
  }
  if ("statusUpdate" in event) {
    const { taskId, contextId, metadata } = event.statusUpdate;
    const status = writeStatus(event.statusUpdate.status, dialect);
    const kind = isProto ? undefined : "status-update";
    const statusUpdate = { kind, taskId, contextId, status, final, metadata };
    return isProto ? { statusUpdate } : statusUpdate;
  }
  if ("task" in event) {
    const task = writeTask(event.task, dialect);
    return isProto ? { task } : task;
  }
  const message = writeMessage(event.message, dialect);
  return isProto ? { message } : message;
}

/** An event as a 1.0 `StreamResponse`, unchecked. */
export function readEvent(input: unknown, dialect: Dialect): unknown {
  const member = isRecord(input) && KINDS.get(input.kind);
  const event = readObject(input, dialect);
  return member ? { [member]: event } : event;
}

/**
 * A task, a message or anything that holds one, with the structure of 1.0, unchecked. States and
 * roles stay as they are spelled, since the 1.0 schemas read those.
 */
export function readObject(input: unknown, dialect: Dialect): unknown {
  if (Array.isArray(input)) return input.map((each) => readObject(each, dialect));
  if (!isRecord(input)) return input;

  const { kind: _kind, final: _final, content, ...fields } = input;
  const parts = fields.parts ?? content;
  if (parts !== undefined)
    fields.parts = Array.isArray(parts) ? parts.map((part) => readPart(part, dialect)) : parts;
  for (const key of HOLDERS) if (fields[key]) fields[key] = readObject(fields[key], dialect);
  return fields;
}

function writeStatus({ state, message, timestamp }: TaskStatus, dialect: Dialect): Metadata {
  return {
    state: writeState(state, dialect),
    message: message && writeMessage(message, dialect),
    timestamp,
  };
}

function writeArtifact(artifact: Artifact, dialect: Dialect): Metadata {
  const { artifactId, name, description, metadata, extensions } = artifact;
  const parts = artifact.parts.map((part) => writePart(part, dialect));
  return { artifactId, name, description, parts, metadata, extensions };
}
