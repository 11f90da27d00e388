/** Messages that were answered without a task, as the store keeps them. */

import { randomUUID } from "node:crypto";
import type { Message, Part } from "../protocol/types.ts";
import type { ReplyRow } from "../store/rows.ts";
import type { Core } from "./core.ts";

interface Exchange {
  message: Message;
  reply: Message;
}

/** Gives the reply once it is durable, or undefined if a send with this `key` came first. */
export async function storeReply(
  { files, committer, clock }: Core,
  place: Omit<ReplyRow, "createdAt" | "payload">,
  { sent, parts, key }: { sent: Message; parts: Part[]; key: string | undefined },
): Promise<Message | undefined> {
  const { id, agent, owner, contextId } = place;
  const stored = async (message: Message): Promise<Message> => ({
    ...message,
    contextId,
    parts: await files.absorb(id, message.parts, undefined, owner),
  });
  const reply = await stored({ messageId: randomUUID(), role: "ROLE_AGENT", parts });
  const payload = JSON.stringify({ message: await stored(sent), reply } satisfies Exchange);

  const row: ReplyRow = { id, agent, owner, contextId, createdAt: clock.now(), payload };
  const outcome = await committer.commitReply({ sendKey: key, reply: row });
  return outcome.kind === "applied" ? reply : undefined;
}

export function exchangeIn({ payload }: ReplyRow): Exchange {
  return JSON.parse(payload) as Exchange;
}
