import { randomUUID } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { type Content, toParts } from "../agent/content.ts";
import type { RemoteAgent } from "../client/agent.ts";
import {
  artifactText,
  type Question,
  type Result,
  resultOfMessage,
  resultOfTask,
} from "../client/result.ts";
import { LonghaulError } from "../protocol/errors.ts";
import { textOf } from "../protocol/message.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type { Artifact, Message, Part, Task, TaskState } from "../protocol/types.ts";
import { type Usage, usageOf } from "../protocol/usage.ts";
import type { Caller } from "../tasks/caller.ts";
import { parseEvent } from "../tasks/events.ts";
import { readEvents } from "../tasks/reading.ts";
import type { Stage } from "./stage.ts";

/** What a task needs of the test that it is part of. */
export interface Director {
  stage: Stage;
  /** Brings every task up to date, and throws what an agent has thrown. */
  review(): Promise<void>;
}

/** A task as its caller sees it. Its fields are brought up to date by every call in the test. */
export class TestTask {
  /** Absent if `reply` answered with a bare Message, which counts as completed. */
  readonly id: string | undefined;
  readonly contextId: string;
  state: TaskState = "TASK_STATE_SUBMITTED";
  /** The text of the artifacts, one to a line, or else of the closing or bare Message. */
  text: string = "";
  /** What `run` returned, if that is data, or else the first data part. */
  data: unknown;
  files: Part[] = [];
  artifacts: Artifact[] = [];
  /** What it waits to be told. */
  question: Question | undefined;
  /** Why it failed, was rejected or was cancelled, in the words that its caller gets. */
  reason: string | undefined;
  /** What `run` threw, as it was thrown. */
  error: unknown;
  /** Every progress message so far. */
  progress: string[] = [];
  usage: Usage | undefined;
  /** As it is on the wire. */
  task: Task | undefined;
  readonly #director: Director;
  readonly #caller: Caller;

  constructor(director: Director, caller: Caller, first: { task: Task } | { message: Message }) {
    this.#director = director;
    this.#caller = caller;
    this.id = "task" in first ? first.task.id : undefined;
    this.contextId = ("task" in first ? first.task : first.message).contextId as string;
    if ("message" in first) this.#show(resultOfMessage(first.message));
  }

  /** Answers the open question, then waits. Throws if the agent refuses the answer. */
  async answer(content: Content): Promise<this> {
    const message = userMessage(content, { taskId: this.#requireId() });
    const request = { message, configuration: { returnImmediately: true } };
    await this.#call((agent) => agent.calls.sendMessage(request));
    return this.wait();
  }

  /** Supplies the credential that `task.authorize` asks for, then waits. */
  async authorize(credential: string): Promise<this> {
    const id = this.#requireId();
    await this.#director.review();
    const name = this.question?.name ?? "none";
    await this.#call((agent) => agent.calls.supplyCredential({ id, name, credential }));
    return this.wait();
  }

  /** Cancels the task, and with it whatever it has delegated. */
  async cancel(reason?: string): Promise<this> {
    const request = { id: this.#requireId(), metadata: reason ? { reason } : undefined };
    await this.#call((agent) => agent.calls.cancelTask(request));
    // Another task's step may never end.
    await this.#director.stage.pace.rest(true);
    await this.#director.review();
    return this;
  }

  /** Resolves once the task has ended or asks something. With `autoSkip` off, also if it sleeps. */
  async wait(): Promise<this> {
    const { stage } = this.#director;
    const isReady = async (): Promise<boolean> => {
      if (stage.standIns.missing || !this.id) return true;
      const { state } = (await stage.host.store.tasks.get(this.id)) as { state: TaskState };
      return isTerminal(state) || isInterrupted(state);
    };
    await stage.pace.runUntil(isReady, stage.settings.autoSkip);
    await this.#director.review();
    return this;
  }

  /** The text of one artifact, or undefined if there is none of that name. */
  textOf(name: string): string | undefined {
    const artifact = this.artifacts.find((each) => each.name === name);
    return artifact && artifactText(artifact);
  }

  /** The bytes of one of `files`, whether it is inline or a link. */
  async download(file: Part): Promise<Uint8Array> {
    const options = { taskId: this.id };
    return (await this.#call(async (agent) =>
      buffer(await agent.download(file, options)),
    )) as Buffer;
  }

  /** Reads the task again, without waiting for it to get any further. */
  async refresh(): Promise<this> {
    const { id } = this;
    if (!id || isTerminal(this.state)) return this;
    const { stage } = this.#director;
    const task = (await this.#call((agent) => agent.calls.getTask({ id }))) as Task;
    const { state, message } = task.status;
    const hasFailed = isTerminal(state) && state !== "TASK_STATE_COMPLETED";

    // What a task made before it failed is shown too, and neither progress nor a reason is a result.
    const status =
      isInterrupted(state) || state === "TASK_STATE_COMPLETED"
        ? task.status
        : { state: "TASK_STATE_WORKING" as const };
    this.progress = await readProgress(stage, task);
    this.#show({ ...resultOfTask({ ...task, status }), state });
    this.task = task;
    this.usage = usageOf(task.metadata);
    this.reason = hasFailed ? textOf(message?.parts ?? []) : undefined;
    this.error = hasFailed ? stage.activity.thrown.get(id) : undefined;
    return this;
  }

  #show({ state, text, data, files, artifacts, question }: Result): void {
    Object.assign(this, { state, text, data, files, artifacts, question });
  }

  #call<T>(use: (agent: RemoteAgent) => Promise<T>): Promise<T | undefined> {
    return this.#director.stage.call(this.#caller, use);
  }

  #requireId(): string {
    if (this.id) return this.id;
    throw new LonghaulError("NO_TASK", "The agent replied with a bare Message, and made no task", {
      hint: "To go on with the conversation, send again with its contextId",
    });
  }
}

export function userMessage(content: Content, fields: Partial<Message>): Message {
  const parts = toParts(content, "The message");
  return { ...fields, messageId: randomUUID(), role: "ROLE_USER", parts };
}

async function readProgress({ host }: Stage, { id, metadata }: Task): Promise<string[]> {
  const progress: string[] = [];
  const at = { id, generation: metadata?.generation as number };
  for await (const events of readEvents(host, at, true)) {
    for (const event of events.map(parseEvent)) {
      const { state, message } = "statusUpdate" in event ? event.statusUpdate.status : {};
      if (state === "TASK_STATE_WORKING" && message) progress.push(textOf(message.parts));
    }
  }
  return progress;
}
