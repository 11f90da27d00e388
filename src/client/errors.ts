import {
  type ErrorDetails,
  LonghaulError,
  ProtocolError,
  type ProtocolErrorCode,
  type ProtocolErrorDetails,
  REDACTED,
} from "../protocol/errors.ts";
import type { Task } from "../protocol/types.ts";

const MAX_QUOTE_LENGTH: number = 1000;

export type ClientErrorCode =
  | "INVALID_OPTION"
  | "INVALID_ADDRESS"
  | "CARD_NOT_FOUND"
  | "CARD_UNVERIFIED"
  | "NO_USABLE_INTERFACE"
  | "MISADDRESSED_INTERFACE"
  | "VERSION_MISMATCH"
  | "UNTRUSTED_ORIGIN"
  | "UNTRUSTED_CERTIFICATE"
  | "CREDENTIALS_FAILED"
  | "UNREACHABLE"
  | "CONNECTION_LOST"
  | "NO_RESPONSE"
  | "INVALID_RESPONSE"
  | "RESPONSE_TOO_LARGE"
  | "OUTCOME_UNKNOWN"
  | "TIMEOUT"
  | "NOT_APPLICABLE"
  | "TASK_FAILED"
  | "TASK_REJECTED"
  | "TASK_CANCELED";

export interface ClientErrorDetails extends ErrorDetails {
  taskId?: string;
  /** Of a send whose outcome is unknown. */
  messageId?: string;
  /** The task that ended badly, with whatever it produced. */
  task?: Task;
}

/** What the client found wrong, as opposed to what the agent said. */
export class ClientError extends LonghaulError {
  override name: string = "ClientError";
  declare readonly code: ClientErrorCode;
  readonly taskId: string | undefined;
  readonly messageId: string | undefined;
  readonly task: Task | undefined;

  constructor(code: ClientErrorCode, message: string, details: ClientErrorDetails = {}) {
    super(code, message, details);
    this.taskId = details.taskId;
    this.messageId = details.messageId;
    this.task = details.task;
  }
}

export interface RemoteErrorDetails extends ProtocolErrorDetails {
  status?: number;
  rpcCode?: number;
  retryAfter?: number;
  isBare?: boolean;
}

/** A refusal from the agent, or from a proxy before it. Its code is the same on every binding. */
export class RemoteError extends ProtocolError {
  override name: string = "RemoteError";
  /** The HTTP status. */
  readonly status: number | undefined;
  /** The JSON-RPC code, as it was sent. */
  readonly rpcCode: number | undefined;
  /** How long the agent asked to be left alone, in milliseconds. */
  readonly retryAfter: number | undefined;
  /** It had no A2A error in its body, so it may not be the agent's own word. */
  readonly isBare: boolean;

  constructor(code: ProtocolErrorCode, message: string, details: RemoteErrorDetails = {}) {
    super(code, message, details);
    this.status = details.status;
    this.rpcCode = details.rpcCode;
    this.retryAfter = details.retryAfter;
    this.isBare = details.isBare ?? false;
  }
}

export function hasCode(
  error: unknown,
  ...codes: (ClientErrorCode | ProtocolErrorCode)[]
): error is ClientError | RemoteError {
  return error instanceof LonghaulError && (codes as string[]).includes(error.code);
}

/** The same request may succeed later. */
export function isTransient(error: unknown): error is ClientError | RemoteError {
  return (
    isInDoubt(error) ||
    hasCode(error, "UNREACHABLE", "CREDENTIALS_FAILED", "OVERLOADED", "UNAVAILABLE")
  );
}

/** The agent may have acted on the request, although no answer came. */
export function isInDoubt(error: unknown): boolean {
  if (!(error instanceof RemoteError)) return hasCode(error, "CONNECTION_LOST", "NO_RESPONSE");

  if (error.isOutcomeUnknown) return true;

  // A gateway says these after it has passed the request on.
  const { code, status = 0, isBare } = error;
  if (status === 502 || status === 504) return true;
  return isBare && status >= 500 && code === "UNAVAILABLE" && status !== 503;
}

export function retryAfterOf(error: unknown): number {
  return (error instanceof RemoteError && error.retryAfter) || 0;
}

/** An agent's words. Agents repeat what they refuse, and an error ends up in logs and stores. */
export function quoted(said: string, secrets: readonly string[]): string {
  const masked = secrets.reduce((rest, secret) => rest.replaceAll(secret, REDACTED), said);
  return masked.slice(0, MAX_QUOTE_LENGTH);
}

export function invalidResponse(problem: string, cause?: unknown): ClientError {
  return new ClientError("INVALID_RESPONSE", `The agent's response is not valid A2A: ${problem}`, {
    hint: "Check that the address is an A2A agent's, and tell whoever runs it",
    cause,
  });
}

export function tooLarge(what: string, limit: number, option?: string): ClientError {
  return new ClientError("RESPONSE_TOO_LARGE", `${what} is over the limit of ${limit} bytes`, {
    hint: option ? `If that is expected, raise the option ${option}` : "Check the address",
  });
}

/** The same error, naming the task that the caller can still go back to. */
export function concerning(taskId: string, error: unknown): unknown {
  return error instanceof LonghaulError ? Object.assign(error, { taskId }) : error;
}
