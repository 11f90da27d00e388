import { setImmediate } from "node:timers/promises";
import { REMOTE_KEY, type RemoteInfo } from "../../delegation/hop.ts";
import { usageOf } from "../../protocol/usage.ts";
import { isUuid } from "../../protocol/uuid.ts";
import type { TaskRow } from "../../store/rows.ts";
import type { Environment } from "../../tasks/core.ts";
import { derivedId } from "../../tasks/ids.ts";
import { readSnapshot } from "../../tasks/reading.ts";
import type { TreeNode } from "./api.ts";

type Reader = Pick<Environment, "store">;

const READ_AT_ONCE: number = 8;

/** A task and its hops, and theirs wherever the child is in this store too. */
export async function readTree(reader: Reader, task: TaskRow): Promise<TreeNode> {
  const parent = task.parentId ? await reader.store.tasks.get(task.parentId) : undefined;
  return readNode(reader, parent ?? task);
}

async function readNode(reader: Reader, row: TaskRow): Promise<TreeNode> {
  const { metadata } = (await readSnapshot(reader, row, true)).task;
  const remote = metadata?.[REMOTE_KEY] as RemoteInfo | undefined;
  const localId = await localChildOf(reader, row, remote);

  const unread = await reader.store.families.children(localId ?? row.id);
  const children: TreeNode[] = [];
  for (let start = 0; start < unread.length; start += READ_AT_ONCE) {
    const reads = unread.slice(start, start + READ_AT_ONCE).map((child) => readNode(reader, child));
    children.push(...(await Promise.all(reads)));
    // SQLite answers at once, and other requests need their turn.
    await setImmediate();
  }

  return {
    id: row.id,
    agent: remote?.agent ?? row.agent,
    state: row.state,
    startedAt: row.createdAt,
    endedAt: row.dueAt === null ? row.statusAt : undefined,
    usage: usageOf(metadata),
    hop: remote && {
      operation: remote.operation,
      taskId: remote.taskId,
      isLocal: localId !== undefined,
      verdict: remote.verdict,
      cancel: remote.cancel,
    },
    children,
  };
}

/** A child may claim any id, so a task here is taken for it only if it began with this hop's message. */
async function localChildOf(
  { store }: Reader,
  mirror: TaskRow,
  remote: RemoteInfo | undefined,
): Promise<string | undefined> {
  const id = remote?.taskId;
  if (id === undefined || id === mirror.id || !isUuid(id)) return undefined;
  const opening = (await store.survey.openings([id])).get(id);
  return opening?.includes(`"messageId":"${derivedId(mirror.id, "message")}"`) ? id : undefined;
}
