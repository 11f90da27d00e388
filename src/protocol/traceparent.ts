/** A version after 00 may have more fields, which are passed over. */
const TRACEPARENT: RegExp =
  /^(?!ff|00.{53}-)[\da-f]{2}-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(?:-|$)/;

export interface Traceparent {
  traceId: string;
  spanId: string;
  traceFlags: number;
}

/** Undefined unless it is a valid W3C `traceparent`. */
export function readTraceparent(header: string | undefined): Traceparent | undefined {
  const [, traceId, spanId = "", flags = ""] = TRACEPARENT.exec(header ?? "") ?? [];
  return traceId ? { traceId, spanId, traceFlags: Number.parseInt(flags, 16) } : undefined;
}
