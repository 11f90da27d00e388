import { ProtocolError } from "../../protocol/errors.ts";
import type { Message, TaskArtifactUpdateEvent } from "../../protocol/types.ts";
import type { NewTask, TaskRow } from "../../store/rows.ts";
import type { Checkpoint } from "../../tasks/checkpoints.ts";
import type { Core } from "../../tasks/core.ts";
import {
  artifactEvent,
  type DraftEvent,
  isArtifactUpdate,
  submittedEvent,
} from "../../tasks/events.ts";
import type { Handler } from "../../tasks/handler.ts";
import { derivedId } from "../../tasks/ids.ts";
import { readEvents, readPast, type TaskAt } from "../../tasks/reading.ts";
import type { Runtime } from "../../tasks/runtime.ts";
import { anchor, traceHeaders } from "../../tasks/tracing.ts";
import type { RetryAction } from "./api.ts";
import { FileCopies } from "./file-copies.ts";
import { reusable } from "./reuse.ts";

/** In a retry's metadata: the id of the task that failed. */
export const RETRY_KEY: string = "urn:longhaul:retry-of";

/** They are all written in the commit that creates the retry. */
const MAX_ARTIFACT_BYTES: number = 128 * 1024 * 1024;

/** It follows from the failed task's id, so two operators who retry at once make one task. */
export function retryIdOf(taskId: string): string {
  return derivedId(taskId, "operator retry");
}

/** Starts a new task for the same caller, from what a failed one had done. */
export async function retry(
  runtime: Runtime,
  failed: TaskRow,
  choice: RetryAction,
): Promise<TaskAt> {
  const { core } = runtime;
  const { deadlineMs } = handlerFor(runtime, failed);
  const id = retryIdOf(failed.id);
  if (await core.store.tasks.get(id)) throw alreadyRetried(failed);
  // It would inherit the rows of a removed task that had the same id.
  if (await core.store.remains.areLeftOf(id)) {
    throw refusal(
      `An earlier retry of task ${failed.id} is still being removed`,
      "Try again shortly",
    );
  }

  const { agent, revision, owner, network, caller, contextId, partialArtifacts } = failed;
  const createdAt = core.clock.now();
  const deadlineAt = deadlineMs === undefined ? null : createdAt + deadlineMs;
  const task: NewTask = {
    id,
    agent,
    revision,
    owner,
    network,
    caller,
    contextId,
    createdAt,
    deadlineAt,
    partialArtifacts,
  };
  const { span, stored } = anchor("retry", task, traceHeaders(failed), {});
  task.trace = stored;

  const past = await readPast(core, failed);
  const wasOverdue = failed.deadlineAt !== null && failed.statusAt >= failed.deadlineAt;
  const reused = reusable(past.checkpoints, choice, wasOverdue);
  const input: Message = { ...past.input, taskId: id };
  const events = [
    submittedEvent(task, input, { [RETRY_KEY]: failed.id }),
    ...(await sealedArtifacts(core, failed, task, reused)),
  ];

  const copies = new FileCopies(core, failed.id, id);
  for (const event of events) event.json = await copies.rewrite(event.json);
  const checkpoints = JSON.parse(await copies.rewrite(JSON.stringify(reused))) as Checkpoint[];

  const outcome = await core.committer.commit(task, () => ({ create: task, events, checkpoints }));
  if (outcome.kind !== "applied") throw alreadyRetried(failed);
  span.end();
  runtime.wake();
  if (deadlineAt !== null) runtime.endings.expect(deadlineAt);
  return { id, generation: outcome.generation };
}

function handlerFor(
  { handlers }: Runtime,
  { id, state, agent, revision, parentId }: TaskRow,
): Handler {
  if (parentId) throw refusal(`Task ${id} is the mirror of a hop`, `Retry its parent, ${parentId}`);
  if (state !== "TASK_STATE_FAILED")
    throw refusal(`Task ${id} is ${state}`, "Only a task that has failed can be retried");

  const handler = handlers.find((each) => each.agent === agent && each.revision === revision);
  if (handler) return handler;
  throw refusal(
    `The checkpoints of task ${id} are for revision "${revision}" of "${agent}", which this node does not serve`,
    "Serve that revision, or send the message again",
  );
}

/** The artifacts of the reused operations, which will not publish them again, chunk by chunk. */
async function sealedArtifacts(
  core: Core,
  failed: TaskRow,
  task: NewTask,
  reused: readonly Checkpoint[],
): Promise<DraftEvent[]> {
  const names = new Set(reused.flatMap((each) => ("artifacts" in each && each.artifacts) || []));
  if (names.size === 0) return [];

  const chunks = new Map<string, DraftEvent[]>();
  let bytes = 0;
  for await (const events of readEvents(core, failed)) {
    for (const { json } of events.filter((event) => isArtifactUpdate(event.json))) {
      const {
        artifact,
        append = false,
        lastChunk = false,
      } = JSON.parse(json).artifactUpdate as TaskArtifactUpdateEvent;
      if (!names.has(artifact.artifactId)) continue;
      // A first chunk replaces what an earlier try left.
      if (!append) chunks.set(artifact.artifactId, []);
      chunks.get(artifact.artifactId)?.push(artifactEvent(task, artifact, append, lastChunk));
      bytes += json.length;
    }
    if (bytes > MAX_ARTIFACT_BYTES) {
      throw new ProtocolError(
        "TOO_LARGE",
        "A retry can take over at most 128 MiB of artifacts, not counting large files",
        {
          hint: "Send the message again",
        },
      );
    }
  }
  return [...chunks.values()].flat();
}

function alreadyRetried({ id }: TaskRow): ProtocolError {
  return refusal(
    `Task ${id} has been retried already, as ${retryIdOf(id)}`,
    "If that failed too, retry that one",
  );
}

function refusal(message: string, hint: string): ProtocolError {
  return new ProtocolError("UNSUPPORTED_OPERATION", message, { hint });
}
