import type { FastifyRequest } from "fastify";
import type { ProtocolError } from "../../protocol/errors.ts";
import type { Method } from "../methods.ts";

/** How results and errors are wrapped for one request. */
export interface Envelope {
  /** What goes before and after a result's JSON. */
  prefix: string;
  suffix: string;
  contentType: string;
  error(error: ProtocolError): { status: number; json: string };
}

/** One way of spelling A2A in HTTP. */
export interface Binding {
  /** `body` is undefined if there was none, or it could not be read. */
  envelope(request: FastifyRequest, body?: unknown): Envelope;
  decode(request: FastifyRequest, body: unknown): { method: Method; params: unknown };
}
