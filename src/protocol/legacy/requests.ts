/** Sends and push configurations, to and from A2A 0.3. */

import { z } from "zod";
import { invalidField } from "../errors.ts";
import { flag, isRecord, read, strings, wireObject } from "../spelling.ts";
import type { Metadata, SendMessageRequest, TaskPushNotificationConfig } from "../types.ts";
import { writeMessage } from "./events.ts";
import { readPart } from "./parts.ts";
import type { Dialect } from "./version.ts";

const PART_KINDS: readonly unknown[] = ["text", "file", "data"];

const unchecked: z.ZodOptional<z.ZodUnknown> = z.unknown().optional();

const sendFields = wireObject({
  configuration: wireObject({
    blocking: flag.optional(),
    acceptedOutputModes: unchecked,
    historyLength: unchecked,
    pushNotificationConfig: unchecked,
    pushNotification: unchecked,
  }).optional(),
});

/** Where a send's configuration holds its webhook. */
export function webhookField(dialect: Dialect): string {
  return dialect === "proto" ? "pushNotification" : "pushNotificationConfig";
}

export function writeSend(request: SendMessageRequest, dialect: Dialect): Metadata {
  const { taskPushNotificationConfig, returnImmediately, ...others } = request.configuration ?? {};
  const webhook = taskPushNotificationConfig && writeWebhook(taskPushNotificationConfig);
  return {
    message: writeMessage(request.message, dialect),
    // Always stated, because servers differ on its default.
    configuration: { ...others, blocking: !returnImmediately, [webhookField(dialect)]: webhook },
    metadata: request.metadata,
  };
}

/** The parameters of a 1.0 send. Only what 1.0 has no place for is checked here. */
export function readSend(
  params: Metadata,
  dialect: Dialect,
  maxParts: number = Infinity,
): Metadata {
  const { configuration } = read(sendFields, params);
  // A send blocks unless it says otherwise, but protobuf says `false` by leaving the field out.
  const blocking = configuration?.blocking ?? !(dialect === "proto" && configuration);

  const webhook = configuration?.pushNotificationConfig ?? configuration?.pushNotification;
  return {
    tenant: params.tenant,
    metadata: params.metadata,
    message: readMessage(params.message, dialect, maxParts),
    configuration: {
      acceptedOutputModes: configuration?.acceptedOutputModes,
      historyLength: configuration?.historyLength,
      returnImmediately: !blocking,
      taskPushNotificationConfig: readWebhook(webhook, "configuration.taskPushNotificationConfig."),
    },
  };
}

export function writePushConfig(config: TaskPushNotificationConfig, dialect: Dialect): Metadata {
  const { taskId, id = "" } = config;
  const pushNotificationConfig = writeWebhook(config);
  return dialect === "proto"
    ? { name: `tasks/${taskId}/pushNotificationConfigs/${id}`, pushNotificationConfig }
    : { taskId, pushNotificationConfig };
}

/** A 1.0 push configuration, unchecked. HTTP+JSON requests may wrap it in `config`. */
export function readPushConfig(input: unknown): Metadata {
  const outer: Metadata = Object(input);
  const config = isRecord(outer.config) ? outer.config : outer;
  const webhook = readWebhook(config.pushNotificationConfig ?? config.push_notification_config, "");
  if (!isRecord(webhook)) throw invalidField("pushNotificationConfig", "must be an object");

  const name = typeof config.name === "string" ? config.name : "";
  const [, taskId, id] = /^tasks\/([^/]+)\/[^/]+\/(.*)$/.exec(name) ?? [];
  return {
    ...webhook,
    taskId: outer.taskId ?? outer.task_id ?? taskId,
    id: webhook.id || outer.configId || outer.config_id || id,
  };
}

function writeWebhook({ id, url, token, authentication }: TaskPushNotificationConfig): Metadata {
  return {
    id,
    url,
    token,
    authentication: authentication && {
      schemes: [authentication.scheme],
      credentials: authentication.credentials,
    },
  };
}

/** Of the schemes that a receiver accepts, 1.0 keeps one: the first. */
function readWebhook(input: unknown, path: string): unknown {
  if (!isRecord(input) || !isRecord(input.authentication)) return input;
  const { schemes, ...authentication } = input.authentication;
  const list = strings.safeParse(schemes ?? []).data;
  if (!list) throw invalidField(`${path}authentication.scheme`, "must be a list of strings");
  return { ...input, authentication: { scheme: list[0] ?? "", ...authentication } };
}

/** A `kind` may be left out, as early SDKs did, but one that is given must be true. */
function readMessage(input: unknown, dialect: Dialect, maxParts: number): unknown {
  if (!isRecord(input)) return input;
  const { kind, content, ...message } = input;
  if ((kind ?? "message") !== "message") throw invalidField("message.kind", 'must be "message"');

  const parts = message.parts ?? content;
  // The 1.0 schema refuses these without reading them.
  if (!Array.isArray(parts) || parts.length > maxParts) return { ...message, parts };
  parts.forEach(requireKind);
  return { ...message, parts: parts.map((part) => readPart(part, dialect)) };
}

function requireKind(part: unknown, index: number): void {
  if (!isRecord(part) || part.kind === undefined || part.kind === null) return;
  if (!PART_KINDS.includes(part.kind))
    throw invalidField(`message.parts[${index}].kind`, 'must be "text", "file" or "data"');
  if (part[part.kind as string] === undefined)
    throw invalidField(`message.parts[${index}].${part.kind}`, "is required");
}
