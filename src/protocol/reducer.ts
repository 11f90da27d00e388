import { ANSWER_KEY, DISCARD_KEY } from "./extensions.ts";
import { canonicalJson } from "./json.ts";
import { isInterrupted } from "./states.ts";
import type {
  Artifact,
  Message,
  Metadata,
  Part,
  Task,
  TaskArtifactUpdateEvent,
  TaskEvent,
  TaskStatus,
  TaskStatusUpdateEvent,
} from "./types.ts";

/** What an artifact update did, where that is more than adding content. */
export type Remark = "replaced" | "unknown-target" | "after-last-chunk";

/**
 * Folds a task's events into a Task. It does no I/O and never changes an event. It keeps its
 * own working copy, so that an event costs the same however much the task already holds.
 *
 * @example
 * const reducer = new TaskReducer();
 * for (const event of events) reducer.apply(event);
 * console.log(reducer.task().status.state);
 */
export class TaskReducer {
  #id: string = "";
  #contextId: string = "";
  #status: TaskStatus = { state: "TASK_STATE_UNSPECIFIED" };
  #metadata: Metadata | undefined;
  #history: Message[] = [];
  /** The open question, unless the history has it already. It goes there once it is closed. */
  #question: Message | undefined;
  readonly #artifacts: Map<string, Artifact> = new Map();
  readonly #sealed: Set<string> = new Set();

  get status(): TaskStatus {
    return this.#status;
  }

  apply(event: TaskEvent): Remark | undefined {
    if ("task" in event) {
      this.#replace(event.task);
      return undefined;
    }

    const update = "statusUpdate" in event ? event.statusUpdate : event.artifactUpdate;
    this.#id ||= update.taskId;
    this.#contextId ||= update.contextId;
    if ("artifact" in update) return this.#updateArtifact(update);

    this.#updateStatus(update);
    return undefined;
  }

  /** The task as it stands. Later events do not change what was returned. */
  task(): Task {
    const task: Task = { id: this.#id, contextId: this.#contextId, status: this.#status };
    if (this.#artifacts.size > 0) task.artifacts = Array.from(this.#artifacts.values(), copy);
    // A message is shown once, though some servers put the status message in the history too.
    const history = this.#history.filter((message) => !isSame(message, this.#status.message));
    if (history.length > 0) task.history = history;
    if (this.#metadata) task.metadata = { ...this.#metadata };
    return task;
  }

  #replace(task: Task): void {
    this.#id = task.id;
    this.#contextId = task.contextId;
    this.#setStatus(task.status);
    this.#metadata = task.metadata && { ...task.metadata };
    // A snapshot may leave history out; that does not unsay it.
    if (task.history?.length) this.#history = [...task.history];
    if (this.#history.some((message) => isSame(message, this.#question))) {
      this.#question = undefined;
    }

    this.#artifacts.clear();
    for (const artifact of task.artifacts ?? []) {
      this.#artifacts.set(artifact.artifactId, copy(artifact));
    }
  }

  #setStatus(status: TaskStatus): void {
    const isRepeat =
      isInterrupted(this.#status.state) && isSame(status.message, this.#status.message);
    this.#status = status;
    if (isRepeat) return;

    if (this.#question) this.#history.push(this.#question);
    this.#question = isInterrupted(status.state) ? status.message : undefined;
  }

  #updateStatus({ status, metadata }: TaskStatusUpdateEvent): void {
    this.#setStatus(status);

    if (!metadata) return;
    const { [ANSWER_KEY]: answer, [DISCARD_KEY]: discard, ...rest } = metadata;
    this.#metadata = { ...this.#metadata, ...rest };
    if (answer) this.#history.push(answer as Message);
    if (discard) {
      for (const [id, artifact] of this.#artifacts) {
        if (isIncomplete(artifact)) this.#artifacts.delete(id);
      }
    }
  }

  #updateArtifact(update: TaskArtifactUpdateEvent): Remark | undefined {
    const id = update.artifact.artifactId;
    const known = this.#artifacts.get(id);
    const wasSealed = this.#sealed.has(id);

    const artifact =
      known && update.append ? extend(known, update.artifact) : copy(update.artifact);
    this.#artifacts.set(id, artifact);

    if (update.lastChunk) this.#sealed.add(id);
    else if (!update.append) this.#sealed.delete(id);
    if (artifact.metadata?.incomplete === false) dropLabel(artifact);

    if (update.metadata?.generation !== undefined) {
      this.#metadata ??= {};
      this.#metadata.generation = update.metadata.generation;
    }

    if (!update.append) return known ? "replaced" : undefined;
    if (!known) return "unknown-target";
    return wasSealed ? "after-last-chunk" : undefined;
  }
}

/** The step that was writing this artifact has not finished, or never did. */
export function isIncomplete(artifact: Artifact): boolean {
  return artifact.metadata?.incomplete === true;
}

/** Keeps the last `historyLength` messages: all if absent, none if 0 or less (§3.2.4). */
export function limitHistory(task: Task, historyLength: number | undefined): Task {
  if (historyLength === undefined) return task;
  const { history, ...rest } = task;
  return history && historyLength > 0 ? { ...rest, history: history.slice(-historyLength) } : rest;
}

function copy(artifact: Artifact): Artifact {
  return { ...artifact, parts: [...artifact.parts] };
}

function extend(artifact: Artifact, chunk: Artifact): Artifact {
  const { parts } = artifact;
  chunk.parts.forEach((part, index) => {
    const last = parts.at(-1);
    // Only across the boundary: parts that were sent together stay apart.
    if (index === 0 && last && continuesText(last, part)) {
      parts[parts.length - 1] = Object.assign({}, last, { text: `${last.text}${part.text}` });
    } else if (part.text !== "" || part.metadata) {
      parts.push(part);
    }
  });

  if (chunk.name) artifact.name = chunk.name;
  if (chunk.description) artifact.description = chunk.description;
  if (chunk.extensions?.length) artifact.extensions = chunk.extensions;
  if (chunk.metadata) artifact.metadata = { ...artifact.metadata, ...chunk.metadata };
  return artifact;
}

function continuesText(last: Part, next: Part): boolean {
  return (
    last.text !== undefined &&
    next.text !== undefined &&
    last.mediaType === next.mediaType &&
    last.filename === next.filename &&
    (last.metadata === next.metadata ||
      canonicalJson(last.metadata) === canonicalJson(next.metadata))
  );
}

function dropLabel(artifact: Artifact): void {
  const { incomplete: _, ...metadata } = artifact.metadata ?? {};
  if (Object.keys(metadata).length > 0) artifact.metadata = metadata;
  else delete artifact.metadata;
}

/** The parts count too, because some senders give every message the same id. */
function isSame(one: Message | undefined, other: Message | undefined): boolean {
  if (!one || !other || one.messageId !== other.messageId || one.role !== other.role) return false;
  return canonicalJson(one.parts) === canonicalJson(other.parts);
}
