/** A child that waits for a person. */

import { hash } from "node:crypto";
import { hasCode } from "../client/errors.ts";
import type { Handle } from "../client/handle.ts";
import { QUESTION_KEY, questionOf } from "../protocol/extensions.ts";
import { textOf } from "../protocol/message.ts";
import type { Message, Part, TaskStatus } from "../protocol/types.ts";
import type { Core } from "../tasks/core.ts";
import { derivedId } from "../tasks/ids.ts";
import type { LeasedTask } from "../tasks/lease.ts";
import type { Patience } from "../tasks/patience.ts";
import type { Authorizations } from "./authorizations.ts";
import type { Answer, Intent, Pause } from "./hop.ts";
import { withFilesInside } from "./outgoing.ts";

/** The parent waits this much longer than the child does, so that the child's own timeout decides. */
const GRACE_MS: number = 30_000;
const SHORTEST_POLL_MS: number = 1000;
const LONGEST_POLL_MS: number = 60_000;

/** Tells one pause from the next. Not by its time: some agents stamp a status whenever it is read. */
export function signatureOf({ state, message }: TaskStatus): string {
  return JSON.stringify([
    state,
    questionOf(message)?.name ?? [message?.messageId, hash("sha256", textOf(message?.parts ?? []))],
  ]);
}

export function pauseOf(
  { state, message }: TaskStatus,
  intent: Intent,
  now: number,
  refusal?: string,
): Pause {
  const operation = state === "TASK_STATE_AUTH_REQUIRED" ? "authorize" : "ask";
  const asked: Part[] = message?.parts.length
    ? message.parts
    : [{ text: `${intent.label} needs ${operation === "ask" ? "input" : "authorization"}` }];
  const expiresAt = expiryOf(message);

  return {
    kind: "paused",
    operation,
    prompt: refusal ? [{ text: `The answer was refused: ${refusal}` }, ...asked] : asked,
    jsonSchema: questionOf(message)?.schema,
    timeout:
      expiresAt === undefined
        ? intent.questionTimeout
        : Math.min(Math.max(expiresAt - now, 0) + GRACE_MS, intent.questionTimeout),
  };
}

/** When to see whether the child has moved on without us: soon at first, and when its question runs out. */
export function nextLook(
  { message }: TaskStatus,
  intent: Intent,
  since: number,
  now: number,
): number {
  // Someone is looking at the screen.
  const longest = intent.observes ? 3 * SHORTEST_POLL_MS : LONGEST_POLL_MS;
  const interval = Math.min(Math.max((now - since) / 4, SHORTEST_POLL_MS), longest);
  return Math.round(
    Math.min(now + interval, Math.max(expiryOf(message) ?? Infinity, now + SHORTEST_POLL_MS)),
  );
}

export interface Delivery {
  core: Core;
  mirror: LeasedTask;
  patience: Patience;
  authorizations: Authorizations;
  handle: Handle;
  signal: AbortSignal;
}

/** Gives the child an answer, unless it has it already. Says why, if the child would not take it. */
export async function deliverAnswer(
  delivery: Delivery,
  { report, content }: Answer,
): Promise<string | undefined> {
  const { core, mirror, patience, authorizations, handle, signal } = delivery;
  const messageId = derivedId(mirror.id, `answer ${report}`);
  if (handle.task?.history?.some((message) => message.messageId === messageId)) return undefined;

  const reply = async ({ parts, metadata: given, extensions }: Message): Promise<void> => {
    const { [QUESTION_KEY]: _, ...metadata } = given ?? {};
    await handle.reply(await withFilesInside(core.files, parts, patience), {
      messageId,
      metadata,
      extensions,
      signal,
    });
  };

  try {
    if ("message" in content) await reply(content.message);
    else {
      const secret = authorizations.reveal(content.secret);
      await (content.form === "credential"
        ? handle.authorize(secret, { signal })
        : reply(JSON.parse(secret)));
    }
    return undefined;
  } catch (error) {
    if (
      !hasCode(
        error,
        "INVALID_PARAMS",
        "CONTENT_TYPE_NOT_SUPPORTED",
        "UNSUPPORTED_OPERATION",
        "TOO_LARGE",
        "NOT_APPLICABLE",
        "METHOD_NOT_FOUND",
      )
    )
      throw error;
    // An agent may quote what it refuses.
    return "message" in content
      ? error.message
      : "the agent did not take it this way; do as it asks";
  }
}

function expiryOf(message: Message | undefined): number | undefined {
  return Date.parse(`${questionOf(message)?.expiresAt}`) || undefined;
}
