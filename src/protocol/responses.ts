/** Reading what an agent sends back, in every spelling met in the field. */

import { z } from "zod";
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

const CONTENT_FIELDS: readonly string[] = ["text", "raw", "url", "data"];

const anyPart: z.ZodType<Part> = z.preprocess((input) => {
  if (!isRecord(input)) return input;
  if (isRecord(input.file)) {
    const { bytes, uri, name, mimeType } = input.file;
    return { raw: bytes, url: uri, filename: name, mediaType: mimeType, metadata: input.metadata };
  }
  // Some encoders leave out an empty string, even where it is the whole content.
  return CONTENT_FIELDS.some((field) => field in input) ? input : { ...input, text: "" };
}, part);

const parts: z.ZodType<Part[]> = z.array(anyPart).default(() => []);
const strings: z.ZodOptional<z.ZodType<string[]>> = z.array(z.string()).optional();
const blankable: z.ZodType<string> = z.string().default("");

const anyMessage: z.ZodType<Message> = wireObject({
  messageId: blankable,
  role: role.catch("ROLE_AGENT"),
  parts,
  contextId: optionalId,
  taskId: optionalId,
  metadata: metadata.optional(),
  extensions: strings,
  referenceTaskIds: strings,
});

const artifact: z.ZodType<Artifact> = wireObject({
  artifactId: blankable,
  parts,
  name: z.string().optional(),
  description: z.string().optional(),
  metadata: metadata.optional(),
  extensions: strings,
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
  if (!fits(input, EVENT)) return false;
  const chunk = input.artifactUpdate;
  if (!fits(chunk, CHUNK) || chunk.contextId === undefined || !chunk.taskId) return false;
  const content = chunk.artifact;
  if (!fits(content, CONTENT) || content.artifactId === undefined) return false;
  return (
    Array.isArray(content.parts) &&
    content.parts.every((each) => fits(each, TEXT) && each.text !== undefined)
  );
}

type Shape = Readonly<Record<string, (value: unknown) => boolean>>;

const isString = (value: unknown): boolean => typeof value === "string";
const isBoolean = (value: unknown): boolean => typeof value === "boolean";

const EVENT: Shape = { artifactUpdate: isRecord };
const CHUNK: Shape = {
  taskId: (id) => typeof id === "string" && /^[ -~]{1,128}$/.test(id),
  contextId: isString,
  artifact: isRecord,
  append: isBoolean,
  lastChunk: isBoolean,
  metadata: isRecord,
};
const CONTENT: Shape = { artifactId: isString, name: isString, parts: Array.isArray };
const TEXT: Shape = { text: isString, mediaType: isString, filename: isString };

/** It has no field but those of the shape, and each is of the right type. */
function fits(value: unknown, shape: Shape): value is Metadata {
  if (!isRecord(value)) return false;
  for (const key in value) {
    if (!Object.hasOwn(shape, key) || !shape[key]?.(value[key])) return false;
  }
  return true;
}
