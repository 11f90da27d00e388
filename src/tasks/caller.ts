import { taskNotFound } from "../protocol/errors.ts";
import type { TaskRow } from "../store/rows.ts";
import type { Environment } from "./core.ts";

/** Who sent a task. It is stored with the task, so it must be plain JSON and hold no secret. */
export interface Caller {
  id: string;
  [claim: string]: unknown;
}

/** A caller, and how far the server can tell them from others. */
export interface Principal {
  caller: Caller;
  /** Empty for anonymous callers, which no authenticated caller's id can be. */
  owner: string;
  /** Anonymous, where more than one person may be: the ids they hold are their only proof. */
  isStranger: boolean;
}

export function anonymous(isStranger: boolean): Principal {
  return { caller: { id: "anonymous" }, owner: "", isStranger };
}

/** Another caller's task, or another agent's, does not exist (§13.1). */
export async function findTask(
  { store }: Pick<Environment, "store">,
  principal: Principal,
  agent: string,
  id: string,
): Promise<TaskRow> {
  const task = await store.tasks.get(id);
  if (task?.owner !== principal.owner || task.agent !== agent) throw taskNotFound(id);
  return task;
}
