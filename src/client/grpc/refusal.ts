/** Reading a gRPC status as the error that the HTTP bindings would have given. */

import { type StatusObject, status } from "@grpc/grpc-js";
import { ERROR_MAPPINGS, type ProtocolErrorCode } from "../../protocol/errors.ts";
import { ClientError, quoted, RemoteError, tooLarge } from "../errors.ts";
import type { Rpc } from "./codec.ts";
import { decodeStatus, STATUS_TRAILER, type StatusDetails } from "./status.ts";

/** For a status that names no reason. */
const BY_STATUS: Readonly<Partial<Record<status, ProtocolErrorCode>>> = {
  [status.INVALID_ARGUMENT]: "INVALID_PARAMS",
  [status.NOT_FOUND]: "TASK_NOT_FOUND",
  [status.PERMISSION_DENIED]: "FORBIDDEN",
  [status.RESOURCE_EXHAUSTED]: "OVERLOADED",
  [status.FAILED_PRECONDITION]: "UNSUPPORTED_OPERATION",
  [status.UNIMPLEMENTED]: "METHOD_NOT_FOUND",
  [status.UNAVAILABLE]: "UNAVAILABLE",
  [status.UNAUTHENTICATED]: "UNAUTHENTICATED",
};

/** Libraries and proxies give these for a call that broke off, whatever became of it. */
const BROKEN_OFF: readonly status[] = [
  status.UNAVAILABLE,
  status.CANCELLED,
  status.DEADLINE_EXCEEDED,
];
const RESET: RegExp = /^(Received RST_STREAM|Write error|Bandwidth exhausted)/;

export interface Attempt {
  rpc: Rpc;
  address: string;
  secrets: readonly string[];
  maxMessageBytes: number;
}

export function failureOf(ending: StatusObject, attempt: Attempt): ClientError | RemoteError {
  const { rpc, address, secrets, maxMessageBytes } = attempt;
  const { reason, retryAfter, taskId, field, isOutcomeUnknown } = detailsOf(ending);
  const said = quoted(ending.details, secrets) || `${address} answered ${status[ending.code]}`;

  if (said === "Stream refused by server") {
    const hint = "Check that the agent is running";
    return new ClientError("UNREACHABLE", `Cannot reach ${address}: it took no call`, { hint });
  }
  const isBare = reason === undefined && retryAfter === undefined;
  if (isBare && (BROKEN_OFF.includes(ending.code) || RESET.test(said))) {
    const hint = "Check the agent and the network";
    const problem = `Lost the connection to ${address}: ${said}`;
    return new ClientError("CONNECTION_LOST", problem, { hint });
  }
  // The library's own words for a message that is over our limit, as it came or once inflated.
  const ours = [` vs ${maxMessageBytes})`, `decompresses to a size larger than ${maxMessageBytes}`];
  if (isBare && ours.some((words) => said.endsWith(words))) {
    return tooLarge("A response", maxMessageBytes, "maxTaskBytes");
  }

  const isKnown = reason !== undefined && Object.hasOwn(ERROR_MAPPINGS, reason);
  const code = isKnown ? (reason as ProtocolErrorCode) : fromStatus(ending.code, said, rpc);
  const hint = code === "UNAUTHENTICATED" ? "Give credentials that the agent accepts" : undefined;
  const details = {
    rpcCode: ending.code,
    retryAfter,
    isBare,
    taskId,
    field,
    hint,
    isOutcomeUnknown,
  };
  return new RemoteError(code, said, details);
}

function fromStatus(code: status, said: string, { name }: Rpc): ProtocolErrorCode {
  if (code === status.RESOURCE_EXHAUSTED && /larger than|exceeds max/.test(said))
    return "TOO_LARGE";
  if (code === status.FAILED_PRECONDITION && name === "CancelTask") return "TASK_NOT_CANCELABLE";
  return BY_STATUS[code] ?? "INTERNAL";
}

function detailsOf({ metadata }: StatusObject): StatusDetails {
  try {
    return decodeStatus(metadata.get(STATUS_TRAILER)[0] as Buffer);
  } catch {
    // The status stands without them.
    return {};
  }
}
