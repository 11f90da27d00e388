/** Reading an error, from either binding or from a proxy, as one `RemoteError`. */

import { ERROR_MAPPINGS, type ProtocolErrorCode } from "../../protocol/errors.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { Metadata } from "../../protocol/types.ts";
import { shown } from "../address.ts";
import { quoted, RemoteError } from "../errors.ts";
import { readRetryAfter } from "../time.ts";
import { parseIfJson, type Reply } from "./reply.ts";

const MAX_ERROR_BYTES: number = 1024 * 1024;

/** Envoy's 503 for a request that it had passed on. Any other 503 is a turning away. */
const DROPPED_UPSTREAM: RegExp =
  /reset reason: (connection termination|remote reset|protocol error)/;

const CODES = Object.keys(ERROR_MAPPINGS) as readonly ProtocolErrorCode[];

/** Statuses that mean the same whatever the body says. */
const BY_STATUS: Readonly<Record<number, ProtocolErrorCode>> = {
  401: "UNAUTHENTICATED",
  403: "FORBIDDEN",
  408: "UNAVAILABLE",
  413: "TOO_LARGE",
  429: "OVERLOADED",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "UNAVAILABLE",
};

const HINTS: Readonly<Partial<Record<ProtocolErrorCode, string>>> = {
  UNAUTHENTICATED: "Give credentials that the agent accepts, for the origin that it is called at",
  FORBIDDEN: "Check what these credentials are allowed to do",
  OVERLOADED: "Try again later",
  UNAVAILABLE: "Try again later",
};

/** The error in a response whose status is not a success. */
export async function refusalIn(reply: Reply, timeout: number): Promise<RemoteError> {
  // The status is a refusal even if the body that explains it is cut short.
  const text = await reply.text(timeout, MAX_ERROR_BYTES).catch(() => "");
  const dropped = DROPPED_UPSTREAM.test(text) && { details: { reason: "", outcome: "unknown" } };
  return refusal(parseIfJson(text) ?? dropped, reply);
}

/** `body` is a JSON-RPC response, a `google.rpc.Status` with or without its wrapper, or anything. */
export function refusal(body: unknown, reply: Reply): RemoteError {
  const outer = isRecord(body) ? body : {};
  const error = isRecord(outer.error) ? outer.error : outer;
  const details = [error.data, error.details].flat().filter(isRecord);
  const info = details.find(({ reason }) => typeof reason === "string");
  const metadata = (info?.metadata ?? info) as Metadata | undefined;
  const [violation] = details.flatMap((each) => each.fieldViolations ?? []) as Metadata[];

  const number = typeof error.code === "number" ? error.code : undefined;
  const isRpc = number !== undefined && (number < 0 || "jsonrpc" in outer);
  // Inside a stream, the status is that of the stream, and the error's own is in its body.
  const status = reply.isOk && !isRpc ? (number ?? reply.status) : reply.status;
  const isBare = !isRpc && !info && (number === undefined || typeof error.status !== "string");
  const code =
    CODES.find((each) => each === info?.reason && each !== "INTERNAL") ??
    BY_STATUS[status] ??
    (isRpc ? fromRpcCode(number) : fromStatus(status, error, isBare));

  const said = text(error.message) ?? text(error.detail) ?? text(outer.error);
  const message = said ?? `${shown(reply.url)} answered with HTTP ${status}`;
  return new RemoteError(code, quoted(message, reply.secrets), {
    status,
    rpcCode: isRpc ? number : undefined,
    retryAfter: readRetryAfter(reply.headers.get("retry-after"), Date.now()),
    isBare,
    taskId: text(metadata?.taskId),
    isOutcomeUnknown: metadata?.outcome === "unknown",
    field: text((violation ?? info)?.field),
    hint: HINTS[code],
  });
}

function fromRpcCode(rpcCode: number | undefined): ProtocolErrorCode {
  return CODES.find((code) => ERROR_MAPPINGS[code].jsonRpc === rpcCode) ?? "INTERNAL";
}

function fromStatus(status: number, error: Metadata, isBare: boolean): ProtocolErrorCode {
  // A 404 that does not speak of a task is about the route, and may come from a proxy.
  const isAboutTask = /\btask\b/i.test(`${error.message ?? error.detail ?? error.error}`);
  if (status === 404 && isAboutTask) return "TASK_NOT_FOUND";
  // The Python SDK's 0.3 errors have a status and a message, and no code.
  if (status === 409 && /cancel/i.test(`${error.message}`)) return "TASK_NOT_CANCELABLE";
  if (status === 404 || status === 405 || status === 501) return "METHOD_NOT_FOUND";
  if (status >= 500 && isBare) return "UNAVAILABLE";
  return status >= 400 && status < 500 ? "INVALID_REQUEST" : "INTERNAL";
}

function text(value: unknown): string | undefined {
  return typeof value === "string" && value ? value : undefined;
}
