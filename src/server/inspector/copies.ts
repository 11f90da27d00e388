/** Between a task here and the task on another agent that it is a copy of. */

import { REMOTE_KEY, type RemoteInfo } from "../../delegation/hop.ts";
import type { TaskRow } from "../../store/rows.ts";
import type { Core } from "../../tasks/core.ts";
import { readSnapshot } from "../../tasks/reading.ts";

/** A task whose copy is older than this many gets another. */
const SEARCHED: number = 500;

export async function originalOf(core: Core, copy: TaskRow): Promise<RemoteInfo | undefined> {
  const [mirror] = await core.store.families.children(copy.id);
  return (
    mirror && ((await readSnapshot(core, mirror, true)).task.metadata?.[REMOTE_KEY] as RemoteInfo)
  );
}

/** Newest first. */
export async function copyOf(
  core: Core,
  agent: string,
  taskId: string,
): Promise<TaskRow | undefined> {
  for (const copy of await core.store.tasks.page({ agent, owner: "" }, SEARCHED)) {
    if ((await originalOf(core, copy))?.taskId === taskId) return copy;
  }
  return undefined;
}
