import { setImmediate } from "node:timers/promises";
import type { ProtocolError } from "../protocol/errors.ts";
import type { Message } from "../protocol/types.ts";
import { isUuid } from "../protocol/uuid.ts";
import type { TaskRow } from "../store/rows.ts";
import type { Environment } from "../tasks/core.ts";
import { readSnapshot } from "../tasks/reading.ts";

/** What a task's caller has written in its context, and in their tasks that they referred to there. */
export async function* earlierMessages(
  environment: Pick<Environment, "store">,
  taskId: string,
): AsyncGenerator<Message> {
  const { tasks } = environment.store;
  const task = await tasks.get(taskId);
  if (!task) return;

  const inContext = await tasks.inContext(task, task.contextId);
  const referred = new Set<string>();
  for (const row of inContext) {
    for (const message of await writtenIn(environment, row)) {
      for (const id of message.referenceTaskIds ?? []) if (isUuid(id)) referred.add(id);
      yield message;
    }
  }
  for (const id of referred) {
    const row = await tasks.get(id);
    if (row?.owner === task.owner && row.contextId !== task.contextId)
      yield* await writtenIn(environment, row);
  }
}

async function writtenIn(
  environment: Pick<Environment, "store">,
  row: TaskRow,
): Promise<Message[]> {
  // A long conversation must not hold up other requests.
  await setImmediate();
  try {
    const { history = [] } = (await readSnapshot(environment, row, true)).task;
    return history.filter(({ role }) => role === "ROLE_USER");
  } catch (error) {
    // Retention has removed it since its row was read.
    if ((error as ProtocolError).code === "TASK_NOT_FOUND") return [];
    throw error;
  }
}
