/** Reading what an agent sends back, in every spelling met in the field. */

import { z } from "zod";
import { readPart } from "./legacy/parts.ts";
import { part } from "./message.ts";
import { pushConfig } from "./requests.ts";
import {
  flag,
  integer,
  isRecord,
  metadata,
  optionalId,
  read,
  requiredId,
  role,
  strings,
  taskState,
  timestamp,
  wireObject,
} from "./spelling.ts";
import type {
  Artifact,
  ListTasksResponse,
  Message,
  Metadata,
  Part,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
  TaskStatus,
} from "./types.ts";

export interface PushConfigPage {
  configs: TaskPushNotificationConfig[];
  nextPageToken: string;
}

const PLAIN_ID: RegExp = /^[ -~]{1,128}$/;
const CONTENT_FIELDS: readonly string[] = ["text", "raw", "url", "data"];

const anyPart: z.ZodType<Part> = z.preprocess((input) => {
  if (!isRecord(input)) return input;
  if (isRecord(input.file) || input.kind === "data") return readPart(input, "schema");
  // Some encoders leave out an empty string, even where it is the whole content.
  return CONTENT_FIELDS.some((field) => field in input) ? input : { ...input, text: "" };
}, part);

const parts: z.ZodType<Part[]> = z.array(anyPart).default(() => []);
const blankable: z.ZodType<string> = z.string().default("");

const anyMessage: z.ZodType<Message> = wireObject({
  messageId: blankable,
  role: role.catch("ROLE_AGENT"),
  parts,
  contextId: optionalId,
  taskId: optionalId,
  metadata: metadata.optional(),
  extensions: strings.optional(),
  referenceTaskIds: strings.optional(),
});

const artifact: z.ZodType<Artifact> = wireObject({
  artifactId: blankable,
  parts,
  name: z.string().optional(),
  description: z.string().optional(),
  metadata: metadata.optional(),
  extensions: strings.optional(),
});

const status: z.ZodType<TaskStatus> = wireObject({
  // Nothing takes this state for an ending, so an unknown one is never success.
  state: taskState.catch("TASK_STATE_UNSPECIFIED"),
  message: anyMessage.optional(),
  timestamp: timestamp.optional().catch(undefined),
});

export const task: z.ZodType<Task> = wireObject({
  id: requiredId,
  contextId: blankable,
  status,
  artifacts: z.array(artifact).optional(),
  history: z.array(anyMessage).optional(),
  metadata: metadata.optional(),
});

export const taskPage: z.ZodType<ListTasksResponse> = wireObject({
  tasks: z.array(task).default(() => []),
  nextPageToken: blankable,
  pageSize: integer.default(0),
  totalSize: integer.default(0),
});

export const pushConfigPage: z.ZodType<PushConfigPage> = wireObject({
  configs: z.array(pushConfig).default(() => []),
  nextPageToken: blankable,
});

const update = { taskId: requiredId, contextId: blankable, metadata: metadata.optional() };

const streamResponse: z.ZodType<unknown> = wireObject({
  task: task.optional(),
  message: anyMessage.optional(),
  statusUpdate: wireObject({ ...update, status }).optional(),
  artifactUpdate: wireObject({
    ...update,
    artifact,
    append: flag.optional(),
    lastChunk: flag.optional(),
  }).optional(),
}).refine(
  (members) => Object.keys(members).length === 1,
  "must hold exactly one of task, message, statusUpdate and artifactUpdate",
);

/** One event of a stream, the answer to a send, or the body of a webhook. */
export function readEvent(input: unknown): StreamResponse {
  return isTextChunk(input) ? input : (read(streamResponse, wrapped(input)) as StreamResponse);
}

/** Version 0.3 sends the member alone. Its fields say which it is, with or without a `kind`. */
function wrapped(input: unknown): unknown {
  if (!isRecord(input)) return input;
  if (input.artifact) return { artifactUpdate: input };
  if (input.parts) return { message: input };
  if (!isRecord(input.status)) return input;
  return input.id ? { task: input } : { statusUpdate: input };
}

/**
 * Nearly every event of a long stream is a strictly spelled chunk of text. The schema would give
 * it back unchanged, and take several times as long as parsing its JSON did.
 */
function isTextChunk(input: unknown): input is StreamResponse {
  const chunk = isRecord(input) && count(input) === 1 && input.artifactUpdate;
  if (!isRecord(chunk) || !isRecord(chunk.artifact)) return false;

  // Counting the fields that are of the right type shows that there are no others.
  const { taskId, contextId, append, lastChunk, metadata } = chunk;
  const { artifactId, name, parts } = chunk.artifact;
  const flags = Number(typeof append === "boolean") + Number(typeof lastChunk === "boolean");
  return (
    typeof taskId === "string" &&
    PLAIN_ID.test(taskId) &&
    typeof contextId === "string" &&
    count(chunk) === 3 + flags + Number(isRecord(metadata)) &&
    typeof artifactId === "string" &&
    count(chunk.artifact) === 2 + Number(typeof name === "string") &&
    Array.isArray(parts) &&
    parts.every(isTextPart)
  );
}

function isTextPart(input: unknown): boolean {
  if (!isRecord(input) || typeof input.text !== "string") return false;
  const { mediaType, filename } = input;
  return (
    count(input) ===
    1 + Number(typeof mediaType === "string") + Number(typeof filename === "string")
  );
}

function count(fields: Metadata): number {
  let total = 0;
  for (const _ in fields) total++;
  return total;
}
