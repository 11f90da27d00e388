import { LIMIT_KEY, limitOf } from "../protocol/lineage.ts";
import type { Ending } from "../tasks/events.ts";
import { DelegationError } from "./delegation.ts";
import { STEP_TIMEOUT, StepError, WaitTimeoutError } from "./errors.ts";

/** How a task ends if its `run` throws. Only Longhaul's own errors were written for callers. */
export function failureOf(thrown: unknown, message: string): Ending & { isInternal: boolean } {
  const isForCaller =
    thrown instanceof WaitTimeoutError ||
    thrown instanceof DelegationError ||
    (thrown instanceof StepError && thrown.code === STEP_TIMEOUT);
  const limit =
    thrown instanceof DelegationError ? limitOf({ [LIMIT_KEY]: thrown.verdict }) : undefined;

  return {
    state: "TASK_STATE_FAILED",
    reason: isForCaller ? message : "The agent failed with an internal error",
    metadata: limit && { [LIMIT_KEY]: limit },
    isInternal: !isForCaller,
  };
}
