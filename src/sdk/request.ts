/** Building the SDK's `RequestContext` from what the store holds, so that any node can. */

import { type Part, Task as SdkTask, SendMessageRequest } from "@a2a-js/sdk";
import {
  defaultServerCallContextBuilder,
  RequestContext,
  UnauthenticatedUser,
  type User,
} from "@a2a-js/sdk/server";
import type { Keyring } from "../agent/credential.ts";
import { fileReader } from "../agent/input.ts";
import { withFilesInside } from "../delegation/outgoing.ts";
import { PROTOCOL_VERSION } from "../protocol/card.ts";
import { invalidField } from "../protocol/errors.ts";
import type * as wire from "../protocol/types.ts";
import { isUuid } from "../protocol/uuid.ts";
import type { NewTask } from "../store/rows.ts";
import { type Caller, isAnonymous } from "../tasks/caller.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import type { Envelope, Past } from "../tasks/handler.ts";
import { derivedId } from "../tasks/ids.ts";
import { type Patience, patiently } from "../tasks/patience.ts";
import { readSnapshot } from "../tasks/reading.ts";
import { withoutOwnKeys } from "./events.ts";
import type { Policy } from "./options.ts";

/** Each is read whole, and held while the executor runs. */
const MAX_REFERENCES: number = 100;

/** What came beside a message. As a "request" checkpoint, it goes with the task into a retry. */
interface Sent {
  kind: "request";
  metadata?: wire.Metadata;
  isFollowUp?: boolean;
  version?: string;
  extensions?: string[];
  configuration?: wire.SendMessageConfiguration;
}

/** Only the extensions that the card declares count, as in the SDK. */
export function keepRequest(
  { message, metadata, configuration }: wire.SendMessageRequest,
  { version = "0.3", extensions: asked }: Envelope,
  declared: readonly string[],
): Checkpoint[] {
  const extensions = asked.filter((uri) => declared.includes(uri));
  // A webhook's configuration holds secrets.
  const { taskPushNotificationConfig: _, ...rest } = configuration ?? {};
  const isPlain =
    !message.taskId &&
    !metadata &&
    version === PROTOCOL_VERSION &&
    extensions.length + Object.keys(rest).length === 0;
  if (isPlain) return [];

  const sent: Sent & Checkpoint = {
    kind: "request",
    metadata: metadata ?? {},
    isFollowUp: message.taskId !== undefined,
    version,
    extensions,
    configuration: rest,
  };
  return [sent];
}

export function referencesOf({ referenceTaskIds }: wire.Message): string[] {
  const ids = [...new Set(referenceTaskIds)];
  if (ids.length <= MAX_REFERENCES) return ids;
  const problem = `holds more than the limit of ${MAX_REFERENCES} tasks`;
  throw invalidField("message.referenceTaskIds", problem);
}

/** Where a turn stands. */
export interface Occasion {
  core: Core;
  policy: Policy;
  task: NewTask;
  patience: Patience;
  /** Takes the secrets that the executor is given. */
  keyring: Keyring;
}

/** `asking` is the task as the last answer found it, if there has been one. */
export async function requestContext(
  occasion: Occasion,
  past: Past,
  asking: wire.Task | undefined,
): Promise<RequestContext> {
  const { core, policy, task, patience } = occasion;
  const { message, sent } = asking ? lastAnswer(occasion, past) : opening(past);
  const parts = await withFilesInside(core.files, message.parts, patience);

  const caller = JSON.parse(task.caller) as Caller;
  const tenant = caller.tenant ?? caller.requestedTenant;
  const call = defaultServerCallContextBuilder({
    user: isAnonymous(task) ? new UnauthenticatedUser() : (policy.user ?? userOf)(caller),
    tenant,
    extensions: sent?.extensions,
    requestedVersion: sent?.version ?? PROTOCOL_VERSION,
    headers: {},
  });

  const request = SendMessageRequest.fromJSON({
    tenant,
    message: Object.assign({}, message, { parts }),
    configuration: sent?.configuration,
    metadata: sent?.metadata,
  });
  restoreNulls(request.message);
  const current = asking && toSdkTask(core, asking);
  if (request.message) current?.history.push(request.message);

  const references = await readReferences(occasion, referencesOf(message));
  return new RequestContext(request, task.id, task.contextId, call, current, references);
}

interface Prompt {
  message: wire.Message;
  sent: Sent | undefined;
}

function opening({ input, checkpoints: [first] }: Past): Prompt {
  const sent: Sent | undefined = first?.kind === "request" ? first : undefined;
  return { message: input, sent: sent?.isFollowUp ? undefined : sent };
}

function lastAnswer({ core, task, keyring }: Occasion, past: Past): Prompt {
  const reader = fileReader(core.files);
  let prompt = opening(past);

  for (const checkpoint of past.checkpoints) {
    if (checkpoint.kind === "request") prompt.sent = checkpoint;
    if (checkpoint.kind === "answer") prompt.message = checkpoint.message;
    if (checkpoint.kind !== "secret") continue;

    const { name, form, secret = "" } = checkpoint;
    keyring.add(name, form, secret, reader);
    const ids = { messageId: derivedId(task.id, name), taskId: task.id, contextId: task.contextId };
    // A credential that came by its own route has no message, and an executor can be told no other way.
    const message: wire.Message =
      form === "message"
        ? JSON.parse(secret)
        : { ...ids, role: "ROLE_USER", parts: [{ text: secret }] };
    prompt = { message, sent: prompt.sent };
  }
  return prompt;
}

function userOf(caller: Caller): User {
  return { ...caller, isAuthenticated: true, userName: caller.id };
}

/** Another caller's task, or another agent's, is left out like one that does not exist. */
async function readReferences(
  { core, task, patience }: Occasion,
  ids: readonly string[],
): Promise<SdkTask[] | undefined> {
  if (ids.length === 0) return undefined;

  const tasks: SdkTask[] = [];
  for (const id of ids.filter(isUuid)) {
    const row = await patiently(() => core.store.tasks.get(id), patience);
    if (row?.owner !== task.owner || row.agent !== task.agent) continue;
    const snapshot = await patiently(() => readSnapshot(core, row), patience);
    tasks.push(toSdkTask(core, snapshot.task));
  }
  return tasks;
}

/** A copy, with links to its stored files, and only the executor's own metadata. */
function toSdkTask({ files }: Core, task: wire.Task): SdkTask {
  const json = JSON.stringify({ ...task, metadata: withoutOwnKeys(task.metadata) });
  const copy = SdkTask.fromJSON(JSON.parse(files.links.present(json)));
  [...copy.artifacts, ...copy.history, copy.status?.message].forEach(restoreNulls);
  return copy;
}

/** The SDK reads a data part that holds null as one with no content, which could not be published again. */
function restoreNulls(holder: { parts: Part[] } | undefined): void {
  for (const part of holder?.parts ?? []) part.content ??= { $case: "data", value: null };
}
