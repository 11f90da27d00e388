import type { IncomingMessage } from "node:http";
import type { Rpc } from "../../client/grpc/codec.ts";
import { isLoopback } from "../../protocol/loopback.ts";
import type { Core } from "../../tasks/core.ts";
import type { Auth } from "../auth/auth.ts";
import { askedIn, type Call } from "../call.ts";
import { forCaller } from "../errors.ts";
import { EventStream, type WireEvent } from "../event-stream.ts";
import { Gate } from "../http/gate.ts";
import { a2aMethod } from "../methods.ts";
import type { Settings } from "../options.ts";
import type { Service } from "../service.ts";
import { inflate, type Meter } from "./inflate.ts";
import { readRequest } from "./request.ts";
import { route } from "./routing.ts";
import type { Headers, Wire } from "./wire.ts";

const AUTHORITY: RegExp = /^(\[[\da-f:.]+\]|[\w.-]+)(?::\d+)?$/i;

export interface GrpcParts {
  core: Core;
  auth: Auth;
  services: readonly Service[];
  /** Of the HTTP side, which serves cards and large files. */
  baseUrl: string;
}

/** Takes gRPC calls to a service, and carries the results back (§10). */
export class Exchange {
  readonly #parts: GrpcParts;
  readonly #settings: Settings;
  readonly #gate: Gate;

  constructor(parts: GrpcParts, settings: Settings) {
    this.#parts = parts;
    this.#settings = settings;
    this.#gate = new Gate(settings);
  }

  async serve(rpc: Rpc, wire: Wire): Promise<void> {
    const { core, auth, services } = this.#parts;
    try {
      // Before the request is read, so that a stranger cannot make the server hold one.
      const call = await this.#callOf(wire);
      auth.occupancy.enter(call.principal, call.onClose);
      const meter: Meter = (body) => auth.occupancy.meter(call.principal, body);
      const message = await wire.readRequest(meter);
      const bytes = wire.isCompressed ? await inflate(message, meter, core.limits) : message;
      const request = readRequest(rpc, bytes, core.limits);
      const { service, params } = route(services, request);
      const result = await a2aMethod(rpc.name)(service, params, call);

      const present = (text: string): string => core.files.links.present(text, call.baseUrl);
      const encode = ({ json }: WireEvent): Buffer => rpc.response.encode(present(json));
      if (result instanceof EventStream) await sendEvents(wire, result, encode);
      else wire.succeed([rpc.response.encodeValue(result, present)]);
    } catch (error) {
      // Work that stopped because its caller hung up has not failed.
      if (wire.isClosed && (error as Error | undefined)?.name === "AbortError") return;
      const refusal = forCaller(error, core.log);
      const usual = refusal.code === "UNAUTHENTICATED" ? auth.challenge : undefined;
      wire.fail(refusal, refusal.challenge ?? usual);
    }
  }

  async #callOf(wire: Wire): Promise<Call> {
    const headers = await wire.headers;
    const hostname = AUTHORITY.exec(headers.host ?? "")?.[1]?.toLowerCase() ?? "";
    const isExposed = this.#isExposed(headers, hostname);
    return {
      principal: await this.#parts.auth.identify({ headers, isExposed, address: wire.address }),
      baseUrl: this.#baseUrl(hostname),
      activate: (extensions) => wire.replyHeaders.add("a2a-extensions", extensions.join()),
      onDelivered: (callback) => wire.onDelivered(callback),
      onClose: (callback) => wire.onClose(callback),
      ...askedIn(headers),
    };
  }

  /** A foreign authority or an `Origin`, which HTTP refuses, can only have come through a proxy. */
  #isExposed(headers: Headers, hostname: string): boolean {
    return (
      this.#settings.grpcAddress !== undefined ||
      headers.origin !== undefined ||
      !isLoopback(hostname) ||
      this.#gate.isExposed({ headers } as IncomingMessage)
    );
  }

  /** A server that listens on every address is called by the one that this caller used. */
  #baseUrl(hostname: string): string {
    const { publicUrl, host } = this.#settings;
    if (publicUrl || !["0.0.0.0", "::"].includes(host)) return this.#parts.baseUrl;
    return Object.assign(new URL(this.#parts.baseUrl), { hostname }).href.replace(/\/$/, "");
  }
}

/** No faster than the client reads. A reader that stalls is later caught up from the log. */
async function sendEvents(
  wire: Wire,
  stream: EventStream,
  encode: (event: WireEvent) => Buffer,
): Promise<void> {
  if (stream.mayStartQuiet) wire.sendHeaders();
  for (let events = await stream.next(); events; events = await stream.next()) {
    if (stream.hasEnded) return wire.succeed(events.map(encode));
    await wire.write(events.map(encode));
  }
  if (stream.isCutShort) wire.cutShort();
  else wire.succeed();
}
