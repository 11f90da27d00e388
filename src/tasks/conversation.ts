import { isIncomplete } from "../protocol/reducer.ts";
import type { Message, Task } from "../protocol/types.ts";
import type { NewTask } from "../store/rows.ts";
import type { Environment } from "./core.ts";
import { readSnapshot } from "./reading.ts";
import { exchangeIn } from "./replies.ts";

const READ_IN_A_TURN: number = 100;

/**
 * What one caller and one agent have said in a task's context, oldest first: each reply, and
 * each task's messages followed by its finished artifacts.
 */
export async function readConversation(
  environment: Pick<Environment, "store">,
  current: NewTask,
): Promise<Message[]> {
  const { store } = environment;
  const [tasks, replies] = await Promise.all([
    store.tasks.inContext(current, current.contextId),
    store.sends.repliesInContext(current, current.contextId),
  ]);

  const messages: Message[][] = [];
  let read = 0;
  for (const row of [...tasks, ...replies].sort((a, b) => a.createdAt - b.createdAt)) {
    if ("payload" in row) {
      const { message, reply } = exchangeIn(row);
      messages.push([message, reply]);
    } else {
      const { task } = await readSnapshot(environment, row);
      messages.push(task.history ?? [], results(task));
      // A long conversation must not hold up other requests.
      if (++read % READ_IN_A_TURN === 0) await new Promise((resolve) => setImmediate(resolve));
    }
  }
  return messages.flat();
}

function results({ id: taskId, contextId, status, artifacts = [] }: Task): Message[] {
  const finished = artifacts.filter((artifact) => !isIncomplete(artifact));
  const messages = finished.map(({ artifactId, parts }): Message => {
    const messageId = `${taskId}/${artifactId}`;
    return { messageId, role: "ROLE_AGENT", parts, taskId, contextId };
  });
  // An open question or the reason for an ending is part of the conversation; progress is not.
  if (status.message && status.state !== "TASK_STATE_WORKING") messages.push(status.message);
  return messages;
}
