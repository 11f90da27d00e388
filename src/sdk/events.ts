/** Reading what an executor publishes. An error names the field as the executor wrote it. */

import { randomUUID } from "node:crypto";
import { z } from "zod";
import {
  isRecord,
  metadata,
  read,
  requiredId,
  role,
  strings,
  taskState,
} from "../protocol/spelling.ts";
import type { Artifact, Message, Metadata, Part, TaskStatus } from "../protocol/types.ts";

export interface PublishedTask {
  id?: string;
  status?: TaskStatus | null;
  artifacts?: Artifact[] | null;
  metadata?: Metadata;
}

export interface PublishedStatus {
  taskId?: string;
  status: TaskStatus;
  metadata?: Metadata;
}

export interface PublishedArtifact {
  taskId?: string;
  artifact: Artifact;
  append?: boolean | null;
  lastChunk?: boolean | null;
  metadata?: Metadata;
}

/** An event of the SDK, with its content in the wire's shapes. */
export type Published =
  | { kind: "message"; data: Message }
  | { kind: "task"; data: PublishedTask }
  | { kind: "statusUpdate"; data: PublishedStatus }
  | { kind: "artifactUpdate"; data: PublishedArtifact };

/** The SDK's types make authors write "" and [] for what is absent. */
function absentIfEmpty<T extends { length: number }>(
  schema: z.ZodType<T>,
): z.ZodType<T | undefined> {
  return schema.nullish().transform((value) => (value?.length ? value : undefined));
}

export const optionalText: z.ZodType<string | undefined> = absentIfEmpty(z.string());
export const names: z.ZodType<string[] | undefined> = absentIfEmpty(strings);
export const optionalMetadata: z.ZodType<Metadata | undefined> = metadata
  .nullish()
  .transform((value) => value ?? undefined);

const bytes: z.ZodType<string> = z
  .instanceof(Uint8Array, { error: "must be a Buffer" })
  .transform((raw) => Buffer.from(raw.buffer, raw.byteOffset, raw.length).toString("base64"));

const json: z.ZodType = z.custom(
  (value) => !["undefined", "function", "symbol"].includes(typeof value),
  "must be a JSON value",
);

const part: z.ZodType<Part> = z
  .object({
    content: z.discriminatedUnion(
      "$case",
      [
        z.object({ $case: z.literal("text"), value: z.string() }),
        z.object({ $case: z.literal("raw"), value: bytes }),
        z.object({ $case: z.literal("url"), value: z.string().min(1, "must not be empty") }),
        z.object({ $case: z.literal("data"), value: json }),
      ],
      "needs a $case of text, raw, url or data, and a value",
    ),
    filename: optionalText,
    mediaType: optionalText,
    metadata: optionalMetadata,
  })
  .transform(({ content, filename, mediaType, metadata }) => ({
    [content.$case]: content.value,
    filename,
    mediaType,
    metadata,
  }));

const message: z.ZodType<Message> = z.object({
  messageId: optionalText.transform((id) => id ?? randomUUID()),
  role: role.catch("ROLE_AGENT"),
  parts: z.array(part),
  metadata: optionalMetadata,
  extensions: names,
  referenceTaskIds: names,
});

const artifact: z.ZodType<Artifact> = z.object({
  artifactId: requiredId,
  name: optionalText,
  description: optionalText,
  parts: z.array(part),
  metadata: optionalMetadata,
  extensions: names,
});

const status: z.ZodType<TaskStatus> = z.object({
  state: taskState,
  message: message.nullish().transform((value) => value ?? undefined),
});

const anEvent: z.ZodType<Published> = z.discriminatedUnion(
  "kind",
  [
    z.object({ kind: z.literal("message"), data: message }),
    z.object({
      kind: z.literal("task"),
      data: z.object({
        id: optionalText,
        status: status.nullish(),
        artifacts: z.array(artifact).nullish(),
        metadata: optionalMetadata,
      }),
    }),
    z.object({
      kind: z.literal("statusUpdate"),
      data: z.object({
        taskId: optionalText,
        status: status.refine(({ state }) => state !== "TASK_STATE_UNSPECIFIED", {
          path: ["state"],
          error: "must not be TASK_STATE_UNSPECIFIED",
        }),
        metadata: optionalMetadata,
      }),
    }),
    z.object({
      kind: z.literal("artifactUpdate"),
      data: z.object({
        taskId: optionalText,
        artifact,
        append: z.boolean().nullish(),
        lastChunk: z.boolean().nullish(),
        metadata: optionalMetadata,
      }),
    }),
  ],
  "needs to come from AgentEvent.task, .message, .statusUpdate or .artifactUpdate, of @a2a-js/sdk 1.x",
);

/** Compiled, since every chunk of a stream goes through it. */
const published: z.ZodType<Published> = z.compile(anEvent);

export function readPublished(event: unknown): Published {
  // An event of SDK 0.3 has no `data`, and may have one of the same kinds.
  return read(published, isRecord(event) && "data" in event ? event : {});
}

export function readArtifact(given: unknown): Artifact {
  return read(artifact, given);
}

/**
 * Without the keys that the log gives a meaning to. Many executors copy the caller's metadata to
 * the task, and a caller must not be able to write those. Undefined if nothing is left.
 */
export function withoutOwnKeys(given: Metadata | undefined): Metadata | undefined {
  const entries = Object.entries(given ?? {}).filter(
    ([key, value]) =>
      key !== "generation" && !key.startsWith("urn:longhaul:") && typeof value !== "function",
  );
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** The key that `JSON.stringify` gives up at, if it does: that of a BigInt, say, or of a cycle. */
export function unwritableKey(value: unknown): string | undefined {
  let last = "";
  try {
    JSON.stringify(value, (key, member) => {
      last = key;
      return member;
    });
    return undefined;
  } catch {
    return last;
  }
}
