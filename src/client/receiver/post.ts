/** Reading a request as a post about a task. */

import { ProtocolError } from "../../protocol/errors.ts";
import { FOLLOWS_KEY } from "../../protocol/extensions.ts";
import { parseJson } from "../../protocol/json.ts";
import { readEvent } from "../../protocol/responses.ts";
import { read, requiredId } from "../../protocol/spelling.ts";
import type { StreamResponse } from "../../protocol/types.ts";
import { type SignedClaims, traceIdOf } from "../../protocol/webhooks.ts";
import { hasCode } from "../errors.ts";
import type { Header } from "./proof.ts";

export interface Post {
  taskId: string;
  /** Absent if the body only names the task. */
  event?: StreamResponse;
  /** Where a signed event goes in its task's log. Without this, the post is only a signal. */
  place?: { follows: number; generation: number };
  traceId?: string;
  time: Date;
}

/** Well above what a server takes in, and well below what would overflow the stack. */
const MAX_DEPTH: number = 500;
/** A body of small values takes many times its size to hold. */
const MAX_STRANGERS_VALUES: number = 1_000_000;
/** Distinct keys are what is slow to parse. */
const MAX_STRANGERS_KEYS: number = 120_000;

export async function readBody(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  limit: number,
): Promise<Uint8Array<ArrayBuffer>> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > limit) {
      throw new ProtocolError("TOO_LARGE", `The body is over ${limit} bytes (maxBodyBytes)`);
    }
    pieces.push(chunk);
  }
  return new Uint8Array(await new Blob(pieces as BlobPart[]).arrayBuffer());
}

/** For a body that must be parsed before its sender can be checked. */
export function parseStrangersBody(body: Uint8Array): unknown {
  try {
    return parseBody(body, MAX_STRANGERS_VALUES, MAX_STRANGERS_KEYS);
  } catch (error) {
    if (!hasCode(error, "INVALID_PARAMS")) throw error;
    const limits = `${MAX_STRANGERS_VALUES} values, ${MAX_STRANGERS_KEYS} keys or ${MAX_DEPTH} levels`;
    throw new ProtocolError("TOO_LARGE", `The body's JSON is past the limit of ${limits}`, {
      hint: "Send large data as a file part",
    });
  }
}

export function parseBody(body: Uint8Array, maxValues?: number, maxKeys?: number): unknown {
  return parseJson(new TextDecoder().decode(body), MAX_DEPTH, maxValues, maxKeys);
}

export function readPost(json: unknown, header: Header, claims?: SignedClaims): Post {
  const { kind, taskId, status, artifact, parts } = Object(json);
  const event = taskId && !(status || artifact || parts) ? undefined : readEvent(json);
  const [subject = { taskId }] = Object.values(event ?? {});

  const follows = subject.metadata?.[FOLLOWS_KEY];
  return {
    taskId: read(requiredId, subject.taskId ?? subject.id),
    event,
    // A 0.3 post is no event of the log: it skips chunks, and may hold a status alone.
    place:
      claims && !kind
        ? { follows: follows ?? claims.generation - 1, generation: claims.generation }
        : undefined,
    traceId: traceIdOf(header("traceparent")),
    time: claims ? new Date(claims.iat * 1000) : new Date(),
  };
}
