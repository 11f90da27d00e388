import type { FastifyRequest } from "fastify";
import { ProtocolError } from "../../protocol/errors.ts";
import { parseJson } from "../../protocol/json.ts";
import type { Limits } from "../../tasks/limits.ts";
import { essence } from "../requirements.ts";

const UTF8: TextDecoder = new TextDecoder("utf-8", { fatal: true });

/** The request's JSON, or undefined if it has no body. */
export function readBody({ body, headers }: FastifyRequest, limits: Limits): unknown {
  if (!(body instanceof Uint8Array) || body.length === 0) return undefined;

  // This also keeps web pages out: they cannot send JSON across origins without asking first.
  if (!/^application\/(.+\+)?json$/.test(essence(headers["content-type"] ?? ""))) throw notJson();
  return parseJson(decode(body), limits.jsonDepth, limits.jsonValues, limits.jsonKeys);
}

export function notJson(): ProtocolError {
  return new ProtocolError("CONTENT_TYPE_NOT_SUPPORTED", "The request's Content-Type is not JSON", {
    hint: "Send the header Content-Type: application/json",
  });
}

function decode(body: Uint8Array): string {
  try {
    return UTF8.decode(body);
  } catch {
    throw new ProtocolError("PARSE_ERROR", "The request body is not UTF-8");
  }
}
