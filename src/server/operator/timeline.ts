/** What happened to a task, from its events, its checkpoints, its row and what operators did. */

import { textOf } from "../../protocol/message.ts";
import type { TaskState } from "../../protocol/types.ts";
import type { ActionRow, TaskRow } from "../../store/rows.ts";
import type { Checkpoint, Settlement } from "../../tasks/checkpoints.ts";
import type { Environment } from "../../tasks/core.ts";
import { parseEvent } from "../../tasks/events.ts";
import { readEvents } from "../../tasks/reading.ts";
import type { Action, ErrorReport, TimelineEntry } from "./api.ts";

type Outcome = (TimelineEntry & { kind: "step" })["outcome"];

const MAX_TEXT_LENGTH: number = 500;

const OUTCOMES: Readonly<Record<Settlement["kind"], Outcome>> = {
  value: "done",
  error: "failed",
  answer: "answered",
  secret: "answered",
  expired: "expired",
};

/** No step's result, note or secret is in it. */
export async function readTimeline(
  environment: Environment,
  task: TaskRow,
): Promise<{ timeline: TimelineEntry[]; error?: ErrorReport }> {
  const { store } = environment;
  const [states, rows, actions] = await Promise.all([
    readStates(environment, task),
    store.log.checkpoints(task.id, 0, task.version),
    store.actions.ofTask(task.id),
  ]);

  const steps: TimelineEntry[] = [];
  let error: ErrorReport | undefined;
  for (const { payload, createdAt, version } of rows) {
    for (const checkpoint of JSON.parse(payload) as Checkpoint[]) {
      if (checkpoint.kind === "failure") error = checkpoint.error;
      // A checkpoint is stamped when it is stored, which is after a status of the same commit was.
      const at = task.dueAt === null ? Math.min(createdAt, task.statusAt) : createdAt;
      // Only a retry is created with results.
      const entry = entryOf(checkpoint, at, version === 1);
      if (entry) steps.push(entry);
    }
  }

  // The order settles ties: causes before their effects, and the ending last.
  const ending = task.dueAt === null ? states.splice(-1) : [];
  const timeline = [
    ...actions.map(actionOf),
    ...states,
    ...recoveriesOf(task),
    ...steps,
    ...ending,
  ];
  return { timeline: timeline.sort((a, b) => a.at - b.at), error };
}

/** Changes of state, and new questions; not progress. */
async function readStates(environment: Environment, task: TaskRow): Promise<TimelineEntry[]> {
  const entries: TimelineEntry[] = [];
  let previous: TaskState | undefined;
  for await (const events of readEvents(environment, task, true)) {
    for (const logged of events) {
      if (logged.state === previous && previous === "TASK_STATE_WORKING") continue;
      const event = parseEvent(logged);
      if ("artifactUpdate" in event) continue;

      const { state, message, timestamp } = ("task" in event ? event.task : event.statusUpdate)
        .status;
      const text = textOf(message?.parts ?? []).slice(0, MAX_TEXT_LENGTH) || undefined;
      const at = timestamp ? Date.parse(timestamp) : task.createdAt;
      entries.push({ kind: "state", at, state, generation: logged.generation, text });
      previous = state;
    }
  }
  return entries;
}

function entryOf(checkpoint: Checkpoint, at: number, isReused: boolean): TimelineEntry | undefined {
  if ("operation" in checkpoint) {
    const { operation, name, usage, kind } = checkpoint;
    const error = checkpoint.kind === "error" ? checkpoint.error : undefined;
    return {
      kind: "step",
      at,
      operation,
      name,
      usage,
      error,
      outcome: isReused ? "reused" : OUTCOMES[kind],
    };
  }
  if (checkpoint.kind === "retry") {
    const { name, attempt, until, error } = checkpoint;
    return { kind: "retry", at, name, attempt, until, error };
  }
  if (checkpoint.kind === "timer") return { ...checkpoint, kind: "wait", at };
  return checkpoint.kind === "escalated" ? { ...checkpoint, kind: "escalation", at } : undefined;
}

function recoveriesOf({ recoveries }: TaskRow): TimelineEntry[] {
  return Array.from((recoveries ?? "").matchAll(/(\d+):(\d+)/g), ([, at, crashes]) => ({
    kind: "recovery",
    at: Number(at),
    crashes: Number(crashes),
  }));
}

function actionOf({ createdAt: at, action, operator: by, detail }: ActionRow): TimelineEntry {
  return {
    kind: "action",
    at,
    action: action as Action,
    by,
    detail: detail === null ? undefined : JSON.parse(detail),
  };
}
