/**
 * The wire passes over a field that it does not know. In a caller's own options that would start a
 * second task, list every task, or leave a webhook without its token.
 */

import { noSuchOption } from "../protocol/misspelling.ts";
import type { ListTasksRequest, TaskPushNotificationConfig } from "../protocol/types.ts";
import { ClientError } from "./errors.ts";
import type { ReplyOptions } from "./handle.ts";
import type { SendOptions } from "./send.ts";

/** The compiler keeps each list complete. */
type Names<Options> = Readonly<Record<keyof Options, true>>;

const SEND: Names<SendOptions & ReplyOptions> = {
  messageId: true,
  contextId: true,
  taskId: true,
  referenceTaskIds: true,
  metadata: true,
  extensions: true,
  requestMetadata: true,
  acceptedOutputModes: true,
  historyLength: true,
  pushConfig: true,
  stream: true,
  resend: true,
  question: true,
  signal: true,
  headers: true,
};

const FILTER: Names<ListTasksRequest> = {
  contextId: true,
  status: true,
  pageSize: true,
  pageToken: true,
  historyLength: true,
  statusTimestampAfter: true,
  includeArtifacts: true,
};

const PUSH_CONFIG: Names<TaskPushNotificationConfig> = {
  url: true,
  id: true,
  taskId: true,
  token: true,
  authentication: true,
};

const AUTHENTICATION: Names<NonNullable<TaskPushNotificationConfig["authentication"]>> = {
  scheme: true,
  credentials: true,
};

export function checkSend(options: SendOptions): void {
  checkNames(options, SEND, "options of the send");
  if (options.pushConfig) checkPushConfig(options.pushConfig);
}

export function checkFilter(filter: ListTasksRequest): void {
  checkNames(filter, FILTER, "options of the list");
}

export function checkPushConfig(config: TaskPushNotificationConfig): void {
  checkNames(config, PUSH_CONFIG, "options of the webhook");
  checkNames(config.authentication ?? {}, AUTHENTICATION, "options of its authentication");
}

function checkNames(given: object, names: object, what: string): void {
  if (typeof given !== "object")
    throw new ClientError("INVALID_OPTION", `The ${what} must be an object`);
  const typed = Object.keys(given).find((name) => !Object.hasOwn(names, name));
  if (typed === undefined) return;
  const hint = noSuchOption(typed, Object.keys(names));
  throw new ClientError("INVALID_OPTION", `The ${what} are not valid`, { hint });
}
