import type { Principal } from "../tasks/caller.ts";
import type { TraceHeaders } from "../tasks/tracing.ts";

/** The way out for one reply. */
export interface Outlet {
  /** Calls back once the reply has been sent or the caller has gone; at once if either is so. */
  onClose(callback: () => void): void;
  /** Only if it is pipelined behind other replies. Resolves once they are out, or the caller has gone. */
  turn?: Promise<void>;
}

/** What the service knows of a request, whichever binding it came by. */
export interface Call extends Outlet {
  principal: Principal;
  /** The address that the server was reached by. */
  baseUrl: string;
  /** The `A2A-Version` that was asked for. */
  version: string | undefined;
  /** The URIs in `A2A-Extensions`. */
  extensions: readonly string[];
  /** The `Last-Event-ID` of a subscriber that is resuming. */
  cursor: string | undefined;
  /** The W3C trace context that the request came with, unchecked. */
  trace: TraceHeaders;
  /** Names, in the reply, the extensions that were in force. Only before the reply has begun. */
  activate(extensions: readonly string[]): void;
  /** Calls back if the whole reply is written while the caller is still there. */
  onDelivered(callback: () => void): void;
}

/** What a call asks for in its headers, or in gRPC's metadata. */
export function askedIn(
  headers: Record<string, string | undefined>,
  version: string | undefined = headers["a2a-version"],
  extensions: string | undefined = headers["a2a-extensions"],
): Pick<Call, "version" | "extensions" | "cursor" | "trace"> {
  return {
    version: version || undefined,
    extensions: extensions?.split(",").map((uri) => uri.trim()) ?? [],
    cursor: headers["last-event-id"] || undefined,
    trace: { traceparent: headers.traceparent, tracestate: headers.tracestate },
  };
}
