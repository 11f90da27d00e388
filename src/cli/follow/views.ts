/** The ways to print a task that is being followed, other than on a terminal. */

import type { ArtifactUpdate, Update } from "../../client/index.ts";
import { isIncomplete } from "../../protocol/reducer.ts";
import type { Task, TaskStatus } from "../../protocol/types.ts";
import type { Output } from "../output/output.ts";
import {
  artifactName,
  printArtifactName,
  printIds,
  printMessage,
  printOutcome,
  printParts,
  printState,
  printStatus,
} from "../output/task-text.ts";

export interface View {
  /** It shows each question as it comes, so on a terminal the user can answer it there. */
  readonly asks?: boolean;
  begin?(task: Task): void;
  show?(update: Update): void;
  /** The task has ended or paused, or the user has detached. */
  end(task: Task): void;
}

/** One document at the end: `shape` makes it from the task. */
export function documentView(output: Output, shape: (task: Task) => unknown): View {
  return { end: (task) => output.json(shape(task)) };
}

/** The ids come at once, so that not even a kill loses them. */
export function summaryView(output: Output, withHistory: boolean): View {
  return {
    begin: (task) => printIds(output, task),
    show(update) {
      if (update.type === "message") printParts(output, update.message.parts, "Message");
    },
    end: (task) => printOutcome(output, task, withHistory),
  };
}

/** JSON Lines, of which the last always has the ids and the state. */
export function linesView(output: Output): View {
  let endsWithStatus = false;
  return {
    show({ type, event }) {
      if (!event) return;
      output.json(event);
      endsWithStatus = type === "status";
    },
    end({ id: taskId, contextId, status }) {
      if (!endsWithStatus) output.json({ statusUpdate: { taskId, contextId, status } });
    },
  };
}

/** Each event as fields and blocks. Chunks of one artifact share a block. */
export class EventsView implements View {
  readonly asks: boolean = true;
  readonly #output: Output;
  readonly #names: Map<string, string> = new Map();
  #writing: string | undefined;
  #status: TaskStatus | undefined;

  constructor(output: Output) {
    this.#output = output;
  }

  begin(task: Task): void {
    printIds(this.#output, task);
  }

  show(update: Update): void {
    if (!update.event) return;
    if (update.type === "artifact") return this.#showChunk(update);

    this.#writing = undefined;
    if (update.type === "message") return printMessage(this.#output, update.message);
    for (const id of update.withdrawn) this.#output.field("Withdrawn", this.#names.get(id) ?? id);
    const { status } = update;
    if (status.message || status.state !== this.#status?.state) printStatus(this.#output, status);
    this.#status = status;
  }

  end(task: Task): void {
    for (const artifact of task.artifacts?.filter(isIncomplete) ?? []) {
      this.#output.field("Incomplete", artifactName(artifact));
    }
    printIds(this.#output, task);
    printState(this.#output, task.status);
  }

  #showChunk({ artifact, replaced }: ArtifactUpdate): void {
    const id = artifact.artifactId;
    const name = artifact.name || this.#names.get(id) || id;
    this.#names.set(id, name);

    if (replaced) this.#output.field("Replaced", name);
    if (replaced || id !== this.#writing) printArtifactName(this.#output, { ...artifact, name });
    this.#writing = id;
    printParts(this.#output, artifact.parts, "Text");
  }
}
