import { hash } from "node:crypto";
import { canonicalJson } from "../protocol/json.ts";
import type { SendMessageRequest } from "../protocol/types.ts";
import { isUuid } from "../protocol/uuid.ts";
import type { SendRow } from "../store/rows.ts";
import { isAnonymous, type Principal } from "./caller.ts";
import type { Environment } from "./core.ts";
import type { Handler } from "./handler.ts";
import type { Work } from "./scheduler.ts";

export const DEDUPLICATION_WINDOW_MS: number = 24 * 60 * 60 * 1000;

const SWEEP_SIZE: number = 500;
const LONGEST_UNHASHED: number = 16 * 1024;

/** What makes two sends the same send. Undefined if this one is never taken for a repeat. */
export function sendKey(
  { vault }: Pick<Environment, "vault">,
  handler: Handler,
  { owner }: Principal,
  { message, metadata }: SendMessageRequest,
): string | undefined {
  const { messageId, taskId, contextId, parts } = message;
  // Many clients hard-code the id, and two anonymous people may well both send "1" and "hello".
  if (!handler.deduplicate || (isAnonymous({ owner }) && !taskId && !isUuid(messageId)))
    return undefined;

  // A task fixes its context, so an answer is the same with or without naming it.
  const context = taskId ? undefined : contextId;
  const send = [
    owner,
    handler.agent,
    messageId,
    taskId,
    context,
    parts,
    message.metadata,
    metadata,
  ];
  // Keyed, because the parts may hold a credential.
  return vault.digest("send", canonicalJson(send, abridged)).slice(0, 32);
}

/** So that a large send is never held as text a second time. No JSON begins with "#". */
function abridged(json: string): string {
  return json.length > LONGEST_UNHASHED ? `#${hash("sha256", json)}` : json;
}

/** The earlier send with this key, if its window is open or its task is live. */
export async function findSend(
  { store, clock }: Pick<Environment, "store" | "clock">,
  key: string | undefined,
): Promise<SendRow | undefined> {
  const send = key === undefined ? undefined : await store.sends.find(key);
  const cutoff = clock.now() - DEDUPLICATION_WINDOW_MS;
  if (!send || send.createdAt >= cutoff) return send;

  await store.sends.forget(send.key, cutoff);
  return store.sends.find(send.key);
}

/** Each call forgets one batch of old sends, and gives 0 if there may be more. */
export function sendSweeper({ store, clock }: Pick<Environment, "store" | "clock">): Work {
  let since: number | undefined;
  return async () => {
    const before = clock.now() - DEDUPLICATION_WINDOW_MS;
    since = await store.sends.forgetFrom(since ?? 0, before, SWEEP_SIZE);
    return since === undefined ? undefined : 0;
  };
}
