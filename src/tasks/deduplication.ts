import { canonicalJson } from "../protocol/json.ts";
import type { SendMessageRequest } from "../protocol/types.ts";
import { isUuid } from "../protocol/uuid.ts";
import type { SendRow } from "../store/rows.ts";
import { accountOf, type Principal } from "./caller.ts";
import type { Environment } from "./core.ts";
import type { Handler } from "./handler.ts";

export const DEDUPLICATION_WINDOW_MS: number = 24 * 60 * 60 * 1000;

const SWEEP_SIZE: number = 500;

/** What makes two sends the same send. Undefined if this one is never taken for a repeat. */
export function sendKey(
  { vault }: Pick<Environment, "vault">,
  handler: Handler,
  { owner }: Principal,
  { message, metadata }: SendMessageRequest,
): string | undefined {
  const { messageId, taskId, contextId, parts } = message;
  // Many clients hard-code the id, and two anonymous people may well both send "1" and "hello".
  if (!handler.deduplicate || (!accountOf({ owner }) && !taskId && !isUuid(messageId)))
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
  return vault.digest("send", canonicalJson(send)).slice(0, 32);
}

/** The earlier send with this key, if its window is open or its task is live. */
export async function findSend(
  { store, clock }: Pick<Environment, "store" | "clock">,
  key: string | undefined,
): Promise<SendRow | undefined> {
  const send = key === undefined ? undefined : await store.sends.find(key);
  const cutoff = clock.now() - DEDUPLICATION_WINDOW_MS;
  if (!send || send.createdAt >= cutoff) return send;

  await store.sends.forget(cutoff, 1, key);
  return store.sends.find(send.key);
}

/** Forgets one batch of old sends; gives 0 if there may be more. */
export async function sweepSends({
  store,
  clock,
}: Pick<Environment, "store" | "clock">): Promise<number | undefined> {
  const forgotten = await store.sends.forget(clock.now() - DEDUPLICATION_WINDOW_MS, SWEEP_SIZE);
  return forgotten === SWEEP_SIZE ? 0 : undefined;
}
