/** Between a task here and the task on another agent that it is a copy of. */

import { REMOTE_KEY, type RemoteInfo } from "../../delegation/hop.ts";
import { REDACTED } from "../../protocol/errors.ts";
import { canonicalJson } from "../../protocol/json.ts";
import type { Artifact, Message, Task } from "../../protocol/types.ts";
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
 * An authorization may be anywhere in what the agent holds, and is no longer kept here. So once
 * there has been one, the task shows nothing that its copy does not.
 */
export async function hideAuthorizations(core: Core, copy: TaskRow, original: Task): Promise<Task> {
  const checkpoints = await readCheckpoints(core, copy.id, 0, copy.version);
  if (!checkpoints.some((each) => each.kind === "secret")) return original;

  const { task } = await readSnapshot(core, copy);
  const said = [...(task.history ?? []), task.status.message];
  const shown = new Set(said.map((message) => canonicalJson(message?.parts)));
  const vetted = ({ messageId, role, parts }: Message): Message => ({
    messageId,
    role,
    parts: shown.has(canonicalJson(parts)) ? parts : [{ text: REDACTED }],
  });

  const { id, contextId, status, history } = original;
  return {
    id,
    contextId,
    status: { ...status, message: status.message && vetted(status.message) },
    history: history?.map(vetted),
    artifacts: JSON.parse(
      core.files.links.present(JSON.stringify(task.artifacts ?? [])),
    ) as Artifact[],
  };
}
