export interface ErrorDetails {
  /** How to fix it. */
  hint?: string;
  cause?: unknown;
}

/** The root of every error that Longhaul raises: a code, the cause in words, and the fix. */
export class LonghaulError extends Error {
  override name: string = "LonghaulError";
  readonly code: string;
  readonly hint: string | undefined;

  constructor(code: string, message: string, details: ErrorDetails = {}) {
    super(message, "cause" in details ? { cause: details.cause } : undefined);
    this.code = code;
    this.hint = details.hint;
  }
}

export type ProtocolErrorCode =
  | "PARSE_ERROR"
  | "INVALID_REQUEST"
  | "METHOD_NOT_FOUND"
  | "INVALID_PARAMS"
  | "INTERNAL"
  | "TASK_NOT_FOUND"
  | "TASK_NOT_CANCELABLE"
  | "PUSH_NOTIFICATION_NOT_SUPPORTED"
  | "UNSUPPORTED_OPERATION"
  | "CONTENT_TYPE_NOT_SUPPORTED"
  | "INVALID_AGENT_RESPONSE"
  | "EXTENDED_AGENT_CARD_NOT_CONFIGURED"
  | "EXTENSION_SUPPORT_REQUIRED"
  | "VERSION_NOT_SUPPORTED"
  | "UNAUTHENTICATED"
  | "FORBIDDEN"
  | "TOO_LARGE"
  | "OVERLOADED"
  | "UNAVAILABLE";

export interface ErrorMapping {
  jsonRpc: number;
  http: number;
  grpc: string;
}

/** How each error is spelled on each binding (§5.4, §9.5). The code is the `ErrorInfo` reason. */
export const ERROR_MAPPINGS: Readonly<Record<ProtocolErrorCode, ErrorMapping>> = {
  PARSE_ERROR: { jsonRpc: -32700, http: 400, grpc: "INVALID_ARGUMENT" },
  INVALID_REQUEST: { jsonRpc: -32600, http: 400, grpc: "INVALID_ARGUMENT" },
  METHOD_NOT_FOUND: { jsonRpc: -32601, http: 404, grpc: "NOT_FOUND" },
  INVALID_PARAMS: { jsonRpc: -32602, http: 400, grpc: "INVALID_ARGUMENT" },
  INTERNAL: { jsonRpc: -32603, http: 500, grpc: "INTERNAL" },
  TASK_NOT_FOUND: { jsonRpc: -32001, http: 404, grpc: "NOT_FOUND" },
  TASK_NOT_CANCELABLE: { jsonRpc: -32002, http: 400, grpc: "FAILED_PRECONDITION" },
  PUSH_NOTIFICATION_NOT_SUPPORTED: { jsonRpc: -32003, http: 400, grpc: "FAILED_PRECONDITION" },
  UNSUPPORTED_OPERATION: { jsonRpc: -32004, http: 400, grpc: "FAILED_PRECONDITION" },
  CONTENT_TYPE_NOT_SUPPORTED: { jsonRpc: -32005, http: 400, grpc: "INVALID_ARGUMENT" },
  INVALID_AGENT_RESPONSE: { jsonRpc: -32006, http: 500, grpc: "INTERNAL" },
  EXTENDED_AGENT_CARD_NOT_CONFIGURED: { jsonRpc: -32007, http: 400, grpc: "FAILED_PRECONDITION" },
  EXTENSION_SUPPORT_REQUIRED: { jsonRpc: -32008, http: 400, grpc: "FAILED_PRECONDITION" },
  VERSION_NOT_SUPPORTED: { jsonRpc: -32009, http: 400, grpc: "FAILED_PRECONDITION" },
  UNAUTHENTICATED: { jsonRpc: -32600, http: 401, grpc: "UNAUTHENTICATED" },
  FORBIDDEN: { jsonRpc: -32600, http: 403, grpc: "PERMISSION_DENIED" },
  TOO_LARGE: { jsonRpc: -32600, http: 413, grpc: "RESOURCE_EXHAUSTED" },
  OVERLOADED: { jsonRpc: -32603, http: 429, grpc: "RESOURCE_EXHAUSTED" },
  UNAVAILABLE: { jsonRpc: -32603, http: 503, grpc: "UNAVAILABLE" },
};

export interface ProtocolErrorDetails extends ErrorDetails {
  /** The request field at fault, such as `message.parts[0].raw`. */
  field?: string;
  /** The task concerned, so that a caller whose send was cut short can still follow it. */
  taskId?: string;
  /** Seconds to wait before trying again, if the error is retryable. Default 1. */
  retryAfterSeconds?: number;
  /** The `WWW-Authenticate` of a refusal for want of credentials or a scope. */
  challenge?: string;
  /** The request may have taken effect all the same. On the wire, `outcome` is "unknown". */
  isOutcomeUnknown?: boolean;
}

/** An error whose text is meant for the caller. */
export class ProtocolError extends LonghaulError {
  override name: string = "ProtocolError";
  declare readonly code: ProtocolErrorCode;
  readonly field: string | undefined;
  readonly taskId: string | undefined;
  readonly retryAfterSeconds: number;
  readonly challenge: string | undefined;
  readonly isOutcomeUnknown: boolean;

  constructor(code: ProtocolErrorCode, message: string, details: ProtocolErrorDetails = {}) {
    super(code, message, details);
    this.field = details.field;
    this.taskId = details.taskId;
    this.retryAfterSeconds = details.retryAfterSeconds ?? 1;
    this.challenge = details.challenge;
    this.isOutcomeUnknown = details.isOutcomeUnknown ?? false;
  }

  /** The same request may succeed later. */
  get retryable(): boolean {
    return this.code === "OVERLOADED" || this.code === "UNAVAILABLE";
  }
}

export function invalidField(field: string, problem: string, hint?: string): ProtocolError {
  return new ProtocolError("INVALID_PARAMS", `Invalid ${field}: ${problem}`, { field, hint });
}

export function taskNotFound(taskId: string): ProtocolError {
  return new ProtocolError("TASK_NOT_FOUND", `Task ${taskId} was not found`, { taskId });
}

/** The cause and the fix as one line, for a terminal or an error reply. */
export function explain(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  const { hint } = error as Partial<LonghaulError>;
  return hint ? `${error.message}. ${hint}` : error.message;
}

/** What stands where a secret was. */
export const REDACTED: string = "[redacted]";
