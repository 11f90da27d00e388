/** Who, beside its own caller, may use a task. */

import type { Logger } from "pino";
import type { TaskState } from "../../protocol/types.ts";
import type { Caller, Sharing } from "../../tasks/caller.ts";
import { openQuestion } from "../../tasks/question.ts";
import { logThrown } from "../logger.ts";

export type TaskAction = "read" | "answer" | "cancel";

export interface PolicyRequest {
  /** Who asks. */
  caller: Caller;
  action: TaskAction;
  task: {
    id: string;
    contextId: string;
    agent: string;
    state: TaskState;
    /** Whose it is, as they were when they sent it. */
    caller: Caller;
    /** The name of the open question. An answer that is allowed can settle no other. */
    question: string | undefined;
  };
}

/** Asked about another caller's task in the same tenant. Only `true` allows. */
export type Policy = (request: PolicyRequest) => boolean | Promise<boolean>;

export function sharing(policy: Policy, log: Logger, caller: Caller, action: TaskAction): Sharing {
  return async (row) => {
    const owner = JSON.parse(row.caller) as Caller;
    if (owner.tenant !== caller.tenant || owner.requestedTenant !== caller.requestedTenant)
      return false;

    const { id, contextId, agent, state } = row;
    const task = { id, contextId, agent, state, caller: owner, question: openQuestion(row)?.name };
    try {
      return (await policy({ caller, action, task })) === true;
    } catch (error) {
      // An error in the reply would tell the caller that the task exists.
      logThrown(log, error, "the policy failed");
      return false;
    }
  };
}
