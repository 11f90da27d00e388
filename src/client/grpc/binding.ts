import { PROTOCOL_VERSION } from "../../protocol/card.ts";
import type { Binding } from "../transport.ts";

/** What a `fetch` of one's own would do for the HTTP bindings. */
export interface GrpcOptions {
  /** Accepts any TLS certificate. */
  insecure?: boolean;
  /** Calls whichever host a card names, even where the client was given its own `fetch`. */
  anyHost?: boolean;
  /** May change a call's metadata, credentials included, just before it is sent. */
  rewrite?(headers: Headers): void;
  /** Told of each request, response and status, as a line. Metadata is not shown. */
  log?(line: string): void;
}

/** The gRPC binding (§10). Its libraries are loaded when an agent is first called by it. */
export function grpcBinding(options: GrpcOptions = {}): Binding {
  return {
    protocolBinding: "GRPC",
    protocolVersion: PROTOCOL_VERSION,

    async open(endpoint, http, found) {
      const { GrpcTransport } = await import("./transport.ts");
      return new GrpcTransport(endpoint, http, found, options);
    },
  };
}
