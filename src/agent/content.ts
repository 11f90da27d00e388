import { explain } from "../protocol/errors.ts";
import { part as partSchema } from "../protocol/message.ts";
import { isRecord, read } from "../protocol/spelling.ts";
import type { Part } from "../protocol/types.ts";
import type { Incoming } from "../tasks/files/files.ts";
import { AgentError } from "./errors.ts";

/**
 * What an agent can say. A string is text; bytes are a file; a part or a list of parts is sent
 * as it is; any other JSON value is data.
 */
export type Content = string | number | boolean | null | Uint8Array | Part | Part[] | object;

const CONTENT_KEYS: readonly string[] = ["text", "raw", "url", "data"];
const ATTRIBUTE_KEYS: readonly string[] = ["filename", "mediaType", "metadata"];
const CONTENT_HINT: string = "Use text, bytes, a part or a JSON value";

/** Larger bytes are sure to be kept out of the log, so they are not turned into base64 first. */
export const MAX_INLINE_BYTES: number = 16 * 1024 * 1024;

export function isStream(content: unknown): content is AsyncIterable<Uint8Array> {
  return typeof content === "object" && content !== null && Symbol.asyncIterator in content;
}

/** An artifact's content, which unlike a message's may be of any size. */
export function toIncoming(content: Content, what: string): Incoming[] {
  const isHuge = content instanceof Uint8Array && content.length > MAX_INLINE_BYTES;
  return isHuge ? [{ bytes: [content] }] : toParts(content, what);
}

/** `what` names the content in the error. */
export function toParts(content: Content, what: string): Part[] {
  if (typeof content === "string") return [{ text: content }];
  if (content instanceof Uint8Array) return [{ raw: Buffer.from(content).toString("base64") }];

  if (content === undefined) {
    throw new AgentError("INVALID_CONTENT", `${what} is missing or undefined`, CONTENT_HINT);
  }
  if (isStream(content)) {
    throw new AgentError(
      "INVALID_CONTENT",
      `${what} is a stream`,
      "Open it in a step, and give it to step.artifact(name).append",
    );
  }

  const list: unknown[] = Array.isArray(content) ? content : [content];
  const parts = list.length > 0 && list.every(isPart) ? list : [{ data: content }];
  try {
    return parts.map((part) => read(partSchema, JSON.parse(JSON.stringify(part, refuseLoss))));
  } catch (error) {
    throw new AgentError(
      "INVALID_CONTENT",
      `${what} cannot be sent: ${explain(error)}`,
      CONTENT_HINT,
    );
  }
}

function isPart(value: unknown): value is Part {
  if (!isRecord(value)) return false;
  const keys = Object.keys(value).filter((key) => !ATTRIBUTE_KEYS.includes(key));
  const [key = ""] = keys;
  return (
    keys.length === 1 &&
    CONTENT_KEYS.includes(key) &&
    (key === "data" || typeof value[key] === "string")
  );
}

/** Stops `JSON.stringify` at what it would silently change or drop. */
function refuseLoss(this: Record<string, unknown>, key: string, value: unknown): unknown {
  // A Buffer has been through its toJSON by now.
  const kind = Object.prototype.toString
    .call(Buffer.isBuffer(this[key]) ? this[key] : value)
    .slice(8, -1);
  const survives =
    typeof value === "number"
      ? Number.isFinite(value)
      : ["String", "Boolean", "Null", "Undefined", "Array", "Object"].includes(kind);
  if (survives) return value;
  throw new TypeError(
    `"${key}" is ${kind === "Number" ? value : `a ${kind}`}, which JSON cannot hold`,
  );
}
