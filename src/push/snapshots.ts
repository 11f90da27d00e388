/** Posts for a webhook that was made over A2A 0.3, whose receivers expect a Task in each. */

import { writeTask } from "../protocol/legacy/events.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type { Task } from "../protocol/types.ts";
import type { Environment } from "../tasks/core.ts";
import { type LoggedEvent, parseEvent } from "../tasks/events.ts";
import { readSnapshot } from "../tasks/reading.ts";

/**
 * A whole task for every event would cost the square of its size. So chunks are not posted, a task
 * at work is posted with its status alone, and one that has stopped is posted whole. If `kept` is
 * given, no other artifact is sent.
 */
export async function snapshotPost(
  reader: Pick<Environment, "store">,
  post: LoggedEvent,
  kept?: ReadonlySet<string>,
): Promise<LoggedEvent | undefined> {
  const { generation, state } = post;
  const event = state && parseEvent(post);
  if (!event || "artifactUpdate" in event) return undefined;

  let task: Task;
  if ("task" in event) {
    task = event.task;
  } else {
    const { taskId: id, contextId, status } = event.statusUpdate;
    const hasStopped = isTerminal(state) || isInterrupted(state);
    task = hasStopped
      ? (await readSnapshot(reader, { id, generation })).task
      : { id, contextId, status, metadata: { generation } };
  }

  const artifacts = task.artifacts?.filter(({ artifactId }) => kept?.has(artifactId) ?? true);
  return { ...post, json: JSON.stringify(writeTask({ ...task, artifacts }, "schema")) };
}
