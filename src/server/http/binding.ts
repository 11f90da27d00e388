import type { FastifyRequest, HTTPMethods } from "fastify";
import { invalidField, type ProtocolError } from "../../protocol/errors.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { Metadata } from "../../protocol/types.ts";
import type { Method } from "../methods.ts";

/** Gives a stream, or any JSON value. */
export type Operation = (...request: Parameters<Method>) => Promise<unknown>;

/** How results and errors are wrapped for one request. */
export interface Envelope {
  /** What goes before and after a result's JSON. */
  prefix: string;
  suffix: string;
  contentType: string;
  /** The caller reads only events, so an error that has no status of its own is sent as one. */
  isStream?: boolean;
  error(error: ProtocolError): { status: number; json: string };
}

/** One way of spelling A2A in HTTP. */
export interface Binding {
  /** `body` is undefined if there was none, or it could not be read. */
  envelope(request: FastifyRequest, body?: unknown): Envelope;
  decode(request: FastifyRequest, body: unknown): { method: Operation; params: unknown };
}

export interface RestRoute {
  verbs: HTTPMethods[];
  /** In the router's notation, where `::` is a colon. */
  path: string;
  binding: Binding;
}

/** A route whose method takes its parameters from the query, the body and the path. */
export function restRoute(
  verbs: HTTPMethods[],
  path: string,
  method: Operation,
  envelope: Binding["envelope"],
): RestRoute {
  const decode: Binding["decode"] = (request, body = {}) => {
    if (!isRecord(body)) throw invalidField("body", "must be a JSON object");
    // An empty query parameter is one that the client had no value for.
    const query = Object.entries(request.query as Metadata).filter(([, value]) => value !== "");
    return {
      method,
      params: { ...Object.fromEntries(query), ...body, ...(request.params as Metadata) },
    };
  };
  return { verbs, path, binding: { envelope, decode } };
}
