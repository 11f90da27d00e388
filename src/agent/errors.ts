import { inspect } from "node:util";
import { LonghaulError } from "../protocol/errors.ts";
import type { RecordedError } from "../tasks/checkpoints.ts";
import type { Keyring } from "./credential.ts";

/** A step failed. It keeps the name, message and code of what the step threw, on every run. */
export class StepError extends LonghaulError {
  /** The name of the step. */
  readonly step: string;

  constructor(step: string, { name, message, code, stack }: RecordedError) {
    super(code as string, message);
    this.name = name;
    this.step = step;
    if (stack) this.stack = stack;
  }
}

/** Nobody answered in time. Uncaught, it fails the task, and the caller is shown its message. */
export class WaitTimeoutError extends LonghaulError {
  override name: string = "WaitTimeoutError";

  constructor(reason: string) {
    super("WAIT_TIMEOUT", reason);
  }
}

/** The agent's code broke one of the rules that replay depends on, or passed a bad argument. */
export class AgentError extends LonghaulError {
  override name: string = "AgentError";

  /** The hint is part of the message, so that it survives being recorded. */
  constructor(code: string, problem: string, hint: string) {
    super(code, `${problem}. ${hint}`);
  }
}

export const STEP_TIMEOUT: string = "STEP_TIMEOUT";

/** Whatever was thrown, as it is stored and logged, with the run's secrets masked. */
export function recordError(thrown: unknown, keyring: Keyring): RecordedError {
  const { name, message, code } = Object(thrown) as Record<string, unknown>;
  const description = typeof thrown === "string" ? thrown : inspect(thrown);
  return {
    name: typeof name === "string" ? name : "Error",
    message: keyring.mask(typeof message === "string" ? message : description),
    code: typeof code === "string" || typeof code === "number" ? code : undefined,
    stack: thrown instanceof Error ? keyring.mask(trace(thrown)) : undefined,
  };
}

/** The stack and its causes. Other properties are left out: clients hang request headers on them. */
function trace(error: Error, depth: number = 0): string {
  const own = error.stack ?? `${error.name}: ${error.message}`;
  const { cause } = error;
  return cause instanceof Error && depth < 5
    ? `${own}\nCaused by: ${trace(cause, depth + 1)}`
    : own;
}
