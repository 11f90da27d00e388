/** Reading a request's bytes, within the limits that its JSON would have over HTTP. */

import type { Rpc } from "../../client/grpc/codec.ts";
import { requireFewKeys } from "../../client/grpc/keys.ts";
import { fields } from "../../client/grpc/status.ts";
import { invalidField, ProtocolError } from "../../protocol/errors.ts";
import { tooManyValues } from "../../protocol/json.ts";
import type { Metadata } from "../../protocol/types.ts";
import type { Limits } from "../../tasks/limits.ts";

/** The numbers of `SendMessageRequest.message` and `Message.parts`. */
const MESSAGE_FIELD: number = 2;
const PARTS_FIELD: number = 5;

export function readRequest(rpc: Rpc, bytes: Uint8Array, limits: Limits): Metadata {
  try {
    if (rpc.name.startsWith("Send")) requireFewParts(bytes, limits.messageParts);
    requireFewKeys(`${rpc.name} request`, bytes, limits);
    const params = rpc.request.decode(bytes, limits.jsonValues);
    const values = countJson(params, 1, limits.jsonDepth);
    if (values > limits.jsonValues) throw tooManyValues(limits.jsonValues);
    return params;
  } catch (error) {
    if (error instanceof ProtocolError) throw error;
    const { message } = error as Error;
    if (/call stack/.test(message)) throw tooDeep(limits.jsonDepth);
    throw new ProtocolError("PARSE_ERROR", `The request is not valid for ${rpc.name}: ${message}`);
  }
}

/** Two bytes make a part, so they are counted before millions can be built. */
function requireFewParts(request: Uint8Array, limit: number): void {
  const messages = fields(request, MESSAGE_FIELD, 2);
  if (messages.length > 1) throw invalidField("message", "is given more than once");
  if (fields(messages[0], PARTS_FIELD, limit + 1).length > limit) {
    throw invalidField("message.parts", `holds more than the limit of ${limit} parts`);
  }
}

/** Throws unless it is JSON, and within the depth limit. */
function countJson(value: unknown, depth: number, limit: number): number {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new ProtocolError("INVALID_PARAMS", `The request holds ${value}, which JSON cannot`, {
      hint: "Send it as text",
    });
  }
  if (typeof value !== "object" || value === null) return 1;
  if (depth > limit) throw tooDeep(limit);
  return Object.values(value).reduce((sum, member) => sum + countJson(member, depth + 1, limit), 1);
}

function tooDeep(limit: number): ProtocolError {
  return new ProtocolError("INVALID_PARAMS", `Data is nested past the depth limit of ${limit}`);
}
