import type { Task as SdkTask } from "@a2a-js/sdk";
import { invalidField } from "../protocol/errors.ts";
import {
  DISCARD_KEY,
  OUTCOME_KEY,
  QUESTION_KEY,
  type QuestionInfo,
} from "../protocol/extensions.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type { Artifact, Message, Metadata, TaskStatus } from "../protocol/types.ts";
import type { Core } from "../tasks/core.ts";
import { statusEvent, type TaskRef } from "../tasks/events.ts";
import type { OpenQuestion } from "../tasks/question.ts";
import {
  type Published,
  type PublishedArtifact,
  type PublishedTask,
  readArtifact,
  withoutOwnKeys,
} from "./events.ts";
import type { Policy } from "./options.ts";
import type { Recap } from "./recap.ts";
import type { Entry } from "./scribe.ts";

const WORKING: TaskStatus = { state: "TASK_STATE_WORKING" };

/** Tells a caller who is waiting to hear which it is that this is a task, and no bare Message. */
const IS_TASK: Metadata = { [OUTCOME_KEY]: "task" };

export interface InterpreterParts {
  core: Core;
  policy: Policy;
  task: TaskRef;
  recap: Recap;
  write(entry: Entry): void;
}

/** Turns the events of one turn into entries of the log, giving each the meaning it has in the SDK. */
export class Interpreter {
  readonly #parts: InterpreterParts;
  /** As JSON, by id: executors publish the task that they were given again, artifacts and all. */
  readonly #given: Map<string, string>;
  /** Artifacts of an earlier try that have been withdrawn, so that nothing may be appended to them. */
  readonly #withdrawn: Set<string> = new Set();
  #status: TaskStatus = WORKING;
  #questions: number;
  #isHeard: boolean = false;
  #hasSetStatus: boolean = false;
  /** The id in its Task event, which some executors make up. */
  #alias: string | undefined;
  /** Only a status changes the task's metadata here, so that of other events goes with the next one. */
  readonly #carried: Map<string, unknown> = new Map();
  #owesStatus: boolean = false;

  constructor(parts: InterpreterParts, given: SdkTask | undefined) {
    this.#parts = parts;
    this.#questions = parts.recap.questions;
    this.#given = new Map(
      given?.artifacts.map((each) => [each.artifactId, JSON.stringify(readArtifact(each))]),
    );
  }

  /** As of the last entry. */
  get state(): TaskStatus["state"] {
    return this.#status.state;
  }

  /** Metadata is waiting that callers should not have to wait for. */
  get owesStatus(): boolean {
    return this.#owesStatus;
  }

  /** Puts the artifacts back as the turn found them. */
  rewind(): void {
    const { recap } = this.#parts;
    const before = new Map(recap.task?.artifacts?.map((each) => [each.artifactId, each]));

    for (const artifactId of recap.spoiled) {
      // A2A cannot remove an artifact from a stream, only replace it. The reducer then drops it.
      const blank: Artifact = { artifactId, parts: [{ text: "" }], metadata: { incomplete: true } };
      this.#artifact({ artifact: before.get(artifactId) ?? blank });
      if (!before.has(artifactId)) this.#withdrawn.add(artifactId);
    }
    if (this.#withdrawn.size > 0) this.#enter(WORKING, { [DISCARD_KEY]: true });
  }

  /** Throws if the event cannot be taken. */
  take(event: Published): void {
    const isOpening = !this.#isHeard && !this.#parts.recap.task;
    this.#isHeard = true;
    if (isOpening && event.kind !== "message") this.#owe(IS_TASK);

    if (event.kind === "message") return this.#message(event.data, isOpening);
    if (event.kind === "task") return this.#task(event.data);

    const { taskId } = event.data;
    if (taskId && taskId !== this.#parts.task.id && taskId !== this.#alias)
      throw invalidField("data.taskId", "is not the task that is being executed");

    const metadata = withoutOwnKeys(event.data.metadata);
    if (event.kind === "statusUpdate") return this.#update(event.data.status, metadata);
    this.#artifact(event.data, metadata);
    this.#carry(metadata);
  }

  /** In the SDK, a follow-up that sets no status leaves the task waiting. False if that is not the case. */
  keepWaiting(message?: Message): boolean {
    const asked = this.#parts.recap.task?.status;
    if (!asked || this.#hasSetStatus) return false;
    this.#enter({ state: asked.state, message: message ?? asked.message });
    return true;
  }

  /** Writes a status for metadata that has found none to go with. */
  settle(): void {
    if (this.#owesStatus && this.state === WORKING.state) this.#enter(this.#status);
  }

  #message(message: Message, isBare: boolean): void {
    if (this.keepWaiting(message)) return;
    const metadata = isBare ? { [OUTCOME_KEY]: "message" } : undefined;
    this.#enter({ state: "TASK_STATE_COMPLETED", message }, metadata);
  }

  #task({ id, status, artifacts, metadata }: PublishedTask): void {
    this.#alias = id;
    this.#owe(withoutOwnKeys(metadata));
    for (const artifact of artifacts ?? []) {
      if (this.#given.get(artifact.artifactId) !== JSON.stringify(artifact))
        this.#artifact({ artifact });
    }

    const asked = this.#parts.recap.task?.status;
    const isEcho =
      status?.state === asked?.state &&
      (!status?.message || status.message.messageId === asked?.message?.messageId);
    if (status && !isEcho) this.#update(status, undefined);
  }

  #update({ state, message }: TaskStatus, metadata: Metadata | undefined): void {
    this.#hasSetStatus = true;
    if (isTerminal(state) || isInterrupted(state)) return this.#enter({ state, message }, metadata);

    // It tells this status from the one that an answer writes.
    if (isInterrupted(this.state)) this.#carry(IS_TASK);
    // The task was WORKING before the executor was called, and does not go back to SUBMITTED.
    else if (!message && !metadata && !this.#status.message) return;
    this.#enter({ state: WORKING.state, message }, metadata);
  }

  #artifact({ artifact, append, lastChunk }: PublishedArtifact, metadata: Metadata = {}): void {
    const { core, task, write } = this.#parts;
    const isNew = this.#withdrawn.delete(artifact.artifactId);
    this.#given.delete(artifact.artifactId);
    const artifactUpdate = {
      taskId: task.id,
      contextId: task.contextId,
      artifact,
      append: append === true && !isNew,
      lastChunk: lastChunk || undefined,
      metadata,
    };
    const event = { json: JSON.stringify({ artifactUpdate }) };
    write({ event, hasFiles: !core.files.areInline(artifact.parts) });
  }

  #enter(status: TaskStatus, own?: Metadata): void {
    const { core, task, write } = this.#parts;
    const { state } = status;
    const now = core.clock.now();
    const question = isInterrupted(state) ? this.#nextQuestion(status, now) : undefined;

    const ids = { taskId: task.id, contextId: task.contextId };
    const message = status.message && Object.assign({}, status.message, ids);
    if (message && question) {
      const info: QuestionInfo = {
        name: question.name,
        expiresAt: new Date(question.expiresAt).toISOString(),
      };
      message.metadata = { ...message.metadata, [QUESTION_KEY]: info };
    }

    // An ending shows by itself that there is a task.
    if (isTerminal(state)) this.#carried.delete(OUTCOME_KEY);
    const metadata = Object.assign(Object.fromEntries(this.#carried), own);
    const details = { message, metadata, question: question && JSON.stringify(question) };
    const event = statusEvent(task, state, now, details);
    event.isProgress = state === WORKING.state && this.state === state;

    write({ event, hasFiles: message && !core.files.areInline(message.parts) });
    if (this.#owesStatus) core.committer.hurry();
    this.#status = status;
    this.#carried.clear();
    this.#owesStatus = false;
  }

  #nextQuestion({ state }: TaskStatus, now: number): OpenQuestion {
    const { inputTimeout, authTimeout } = this.#parts.policy;
    const isAsk = state === "TASK_STATE_INPUT_REQUIRED";
    const timeout = isAsk ? inputTimeout : authTimeout;
    return {
      operation: isAsk ? "ask" : "authorize",
      name: `question-${++this.#questions}`,
      timeout,
      expiresAt: now + timeout,
      hasSchema: false,
    };
  }

  /** A copy: the executor may change its own objects, and one that is not JSON must fail now. */
  #carry(metadata: Metadata | undefined): void {
    if (!metadata) return;
    const copy = JSON.parse(JSON.stringify(metadata)) as Metadata;
    for (const [key, value] of Object.entries(copy)) this.#carried.set(key, value);
  }

  #owe(metadata: Metadata | undefined): void {
    this.#carry(metadata);
    this.#owesStatus ||= metadata !== undefined;
  }
}
