/** Any failure, as the caller may see it. */

import type { Logger } from "pino";
import { ERROR_MAPPINGS, explain, ProtocolError } from "../protocol/errors.ts";
import type { Metadata } from "../protocol/types.ts";
import { logThrown } from "./logger.ts";

/** Whatever was not written for callers is logged, and reaches them as a bare internal error. */
export function forCaller(error: unknown, log: Logger): ProtocolError {
  if (error instanceof ProtocolError) return error;
  logThrown(log, error, "a request failed");
  return new ProtocolError("INTERNAL", "Internal error");
}

export function jsonRpcError(error: ProtocolError): Metadata {
  return {
    code: ERROR_MAPPINGS[error.code].jsonRpc,
    message: explain(error),
    data: details(error),
  };
}

export function restError(error: ProtocolError): Metadata {
  const { http, grpc } = ERROR_MAPPINGS[error.code];
  return { code: http, status: grpc, message: explain(error), details: details(error) };
}

function details(error: ProtocolError): Metadata[] {
  const { code, taskId, field, message } = error;
  const outcome = error.isOutcomeUnknown ? "unknown" : undefined;
  const info = {
    "@type": "type.googleapis.com/google.rpc.ErrorInfo",
    reason: code,
    domain: "a2a-protocol.org",
    metadata: (taskId ?? outcome) === undefined ? undefined : { taskId, outcome },
  };
  if (field === undefined) return [info];

  const fieldViolations = [{ field, description: message }];
  return [info, { "@type": "type.googleapis.com/google.rpc.BadRequest", fieldViolations }];
}
