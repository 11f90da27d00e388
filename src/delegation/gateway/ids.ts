/** A gateway's callers see only its ids. These are the ids that they stand for behind it. */

import { invalidField } from "../../protocol/errors.ts";
import type { Message } from "../../protocol/types.ts";
import type { TaskRow } from "../../store/rows.ts";
import type { Scope } from "../../store/tasks.ts";
import type { Core } from "../../tasks/core.ts";
import { readSnapshot, type TaskAt } from "../../tasks/reading.ts";
import { MIRRORS, REMOTE_KEY, type RemoteInfo } from "../hop.ts";

export interface MappedIds {
  contextId?: string;
  referenceTaskIds?: string[];
}

/** Throws for an id that the gateway has not given this caller: passed on, it could be someone else's. */
export async function requireMapped(
  core: Core,
  scope: Scope,
  { contextId, referenceTaskIds }: Message,
): Promise<void> {
  if (
    contextId !== undefined &&
    (await core.store.tasks.page({ ...scope, contextId }, 1)).length === 0
  ) {
    throw invalidField(
      "message.contextId",
      "is not a context of yours at this gateway",
      "Leave it out to start a conversation",
    );
  }
  await referenced(core, scope, referenceTaskIds);
}

/** The message's ids as the agent `label` knows them. It knows nothing of what went to other agents. */
export async function mapIds(
  core: Core,
  scope: Scope,
  message: Message,
  label: string,
): Promise<MappedIds> {
  const { families } = core.store;
  const behind = async (task: TaskRow): Promise<RemoteInfo | undefined> => {
    for (const mirror of (await families.children(task.id)).reverse()) {
      const info = await infoOf(core, mirror);
      if (info.agent === label && (info.contextId || info.taskId)) return info;
    }
    return undefined;
  };

  let contextId: string | undefined;
  for await (const mirror of families.inContext(
    scope,
    message.contextId as string,
    MIRRORS.agent,
  )) {
    const info = await infoOf(core, mirror);
    if (info.agent === label) contextId = info.contextId;
    if (contextId) break;
  }
  const references = await Promise.all(
    (await referenced(core, scope, message.referenceTaskIds)).map(behind),
  );
  const referenceTaskIds = references.flatMap((info) => info?.taskId ?? []);
  return {
    contextId: contextId || undefined,
    referenceTaskIds: referenceTaskIds.length > 0 ? referenceTaskIds : undefined,
  };
}

async function infoOf(core: Core, mirror: TaskAt): Promise<RemoteInfo> {
  return (await readSnapshot(core, mirror, true)).task.metadata?.[REMOTE_KEY] as RemoteInfo;
}

const MAX_REFERENCES: number = 100;

async function referenced(
  { store }: Core,
  { owner }: Scope,
  ids: readonly string[] = [],
): Promise<TaskRow[]> {
  if (ids.length > MAX_REFERENCES)
    throw invalidField(
      "message.referenceTaskIds",
      `holds more than the limit of ${MAX_REFERENCES} ids`,
    );

  const tasks: TaskRow[] = [];
  for (const [index, id] of ids.entries()) {
    const task = /^[\da-f-]{36}$/.test(id) ? await store.tasks.get(id) : undefined;
    if (task?.owner !== owner || task.parentId) {
      throw invalidField(
        `message.referenceTaskIds[${index}]`,
        "is not a task of yours at this gateway",
      );
    }
    tasks.push(task);
  }
  return tasks;
}
