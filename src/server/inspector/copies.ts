/** Between a task here and the task on another agent that it is a copy of. */

import { REMOTE_KEY, type RemoteInfo } from "../../delegation/hop.ts";
import { REDACTED } from "../../protocol/errors.ts";
import { canonicalJson } from "../../protocol/json.ts";
import type { Task } from "../../protocol/types.ts";
import type { TaskRow } from "../../store/rows.ts";
import { readCheckpoints } from "../../tasks/checkpoints.ts";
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

/**
 * Words given for authorization are in the agent's history, and are no longer kept here. So once
 * there have been some, a user's message is shown only if the copy shows the same.
 */
export async function hideAuthorizations(core: Core, copy: TaskRow, original: Task): Promise<void> {
  const checkpoints = await readCheckpoints(core, copy.id, 0, copy.version);
  if (!checkpoints.some((each) => each.kind === "secret" && each.form === "message")) return;

  const { history = [] } = (await readSnapshot(core, copy, true)).task;
  const shown = new Set(history.map(({ parts }) => canonicalJson(parts)));
  for (const message of original.history ?? []) {
    if (message.role === "ROLE_USER" && !shown.has(canonicalJson(message.parts)))
      message.parts = [{ text: REDACTED }];
  }
}
