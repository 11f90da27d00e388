import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { ProtocolError } from "../../protocol/errors.ts";
import { isLegacyVersion, LEGACY_EXTENSIONS_HEADER } from "../../protocol/legacy/version.ts";
import type { Principal } from "../../tasks/caller.ts";
import type { Core } from "../../tasks/core.ts";
import { nameLimit } from "../../tasks/limits.ts";
import { askedIn, type Call } from "../call.ts";
import { forCaller } from "../errors.ts";
import { EventStream } from "../event-stream.ts";
import { LegacyStream } from "../legacy/stream.ts";
import type { Service } from "../service.ts";
import type { Binding, Envelope } from "./binding.ts";
import { notJson, readBody } from "./body.ts";
import type { Gate } from "./gate.ts";
import { closingOf, turnOf } from "./pipelining.ts";
import { errorEvent, sendEvents } from "./sse.ts";

/** Takes HTTP requests through a binding to a service, and carries the results back. */
export class Exchange {
  readonly #core: Core;
  readonly #gate: Gate;
  readonly #heartbeatMs: number;

  constructor(core: Core, gate: Gate, heartbeatMs: number) {
    this.#gate = gate;
    this.#core = core;
    this.#heartbeatMs = heartbeatMs;
  }

  async serve(
    service: Service,
    binding: Binding,
    request: FastifyRequest,
    reply: FastifyReply,
  ): Promise<void> {
    const { limits, log, files } = this.#core;
    const baseUrl = this.#gate.baseUrl(request.raw);
    const present = (json: string): string => files.links.present(json, baseUrl);
    const body = readBody(request, limits);
    const envelope = binding.envelope(request, body);

    try {
      const { method, params } = binding.decode(request, body);
      const result = await method(service, params, callOf(request, reply, baseUrl));

      if (result instanceof EventStream || result instanceof LegacyStream) {
        await sendEvents(reply.hijack().raw, result, {
          envelope,
          present,
          heartbeatMs: this.#heartbeatMs,
          describe: (error) => envelope.error(forCaller(error, log)).json,
        });
      } else {
        reply
          .type(envelope.contentType)
          .send(envelope.prefix + present(JSON.stringify(result)) + envelope.suffix);
      }
    } catch (error) {
      // Work that stopped because its caller hung up has not failed.
      if (reply.raw.destroyed && (error as Error | undefined)?.name === "AbortError")
        reply.hijack();
      else this.#sendError(forCaller(error, log), envelope, reply);
    }
  }

  /** Answers a request that failed before it reached a service. */
  refuse(thrown: unknown, envelope: Envelope, reply: FastifyReply): void {
    const error = this.#fromFramework(thrown, reply.request) ?? forCaller(thrown, this.#core.log);
    this.#sendError(error, envelope, reply);
  }

  #sendError(error: ProtocolError, envelope: Envelope, reply: FastifyReply): void {
    const { status, json } = envelope.error(error);
    if (error.retryable) reply.header("retry-after", error.retryAfterSeconds);
    // Closing on a client that is still sending would reset the connection before it reads this.
    if (error.code === "TOO_LARGE" || error.code === "OVERLOADED") reply.removeHeader("connection");
    if (envelope.isStream && status === 200) reply.type("text/event-stream").send(errorEvent(json));
    else reply.code(status).type(envelope.contentType).send(json);
  }

  /** What Fastify itself finds wrong with a request. */
  #fromFramework(thrown: unknown, request: FastifyRequest): ProtocolError | undefined {
    const { code, statusCode } = Object(thrown) as Partial<FastifyError>;
    if (code === "FST_ERR_CTP_BODY_TOO_LARGE") {
      const limit = nameLimit(this.#core.limits, "requestBytes");
      return new ProtocolError("TOO_LARGE", `The request body is over ${limit}`);
    }
    if (code === "FST_ERR_CTP_INVALID_MEDIA_TYPE") return notJson();

    const isCutShort = code === "ECONNRESET" && request.raw.readableAborted;
    const isMalformed = (code?.startsWith?.("FST_ERR_") || isCutShort) && (statusCode ?? 500) < 500;
    return isMalformed
      ? new ProtocolError("INVALID_REQUEST", (thrown as Error).message)
      : undefined;
  }
}

export function versionOf({ headers, query }: FastifyRequest): string | undefined {
  const asked = headers["a2a-version"] || (query as Record<string, unknown>)["A2A-Version"];
  return asked === undefined ? undefined : String(asked);
}

function callOf(request: FastifyRequest, { raw: response }: FastifyReply, baseUrl: string): Call {
  // One for each task on a page.
  response.setMaxListeners(0);
  const headers = request.headers as Record<string, string | undefined>;
  const version = versionOf(request);
  const named = headers["a2a-extensions"] ?? headers[LEGACY_EXTENSIONS_HEADER];
  const replyHeader = isLegacyVersion(version) ? LEGACY_EXTENSIONS_HEADER : "a2a-extensions";

  return {
    principal: request.getDecorator<Principal>("principal"),
    baseUrl,
    activate: (extensions) => response.appendHeader(replyHeader, extensions.join()),
    onDelivered(callback) {
      if (!response.destroyed) response.once("finish", callback);
    },
    onClose: closingOf(response),
    turn: turnOf(response),
    ...askedIn(headers, version, named),
  };
}
