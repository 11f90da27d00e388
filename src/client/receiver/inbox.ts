import { isTerminal } from "../../protocol/states.ts";
import type { StreamResponse, Task, TaskStatus } from "../../protocol/types.ts";
import type { RemoteAgent } from "../agent.ts";
import { invalidResponse } from "../errors.ts";
import { Mirror } from "../mirror.ts";
import { sleep } from "../time.ts";
import type { Post } from "./post.ts";

export interface Notification {
  taskId: string;
  /** From the post's `traceparent`. */
  traceId: string | undefined;
  type: "task" | "statusUpdate" | "artifactUpdate" | "message";
  /** That of the event's status, if it has one; otherwise, when it was posted. */
  time: Date;
  /** A task's events, in order, are a valid A2A stream with nothing said twice. */
  event: StreamResponse;
  /** The task as far as it is known, which may be beyond this event. */
  task(): Task;
}

/** The pauses before asking again, when an agent posts an ending that GetTask does not show yet. */
const CATCH_UP_MS: readonly number[] = [100, 400, 1500];

/** Turns one task's posts, repeated and out of order as they may be, into its events. */
export class Inbox {
  readonly #agent: RemoteAgent;
  readonly #onEvent: (notification: Notification) => unknown;
  /** Dropped once the task has ended, so that all an ended task costs is this husk. */
  #mirror: Mirror | undefined;
  /** Known to the mirror, and not yet taken by the handler. */
  readonly #owed: Notification[] = [];
  readonly #messages: Set<string> = new Set();
  #turn: Promise<unknown> = Promise.resolve();
  #arrivals: number = 0;
  /** The posts that had arrived when the last fetch began. It answers for all of them. */
  #covered: number = 0;
  #waiting: number = 0;

  constructor(
    agent: RemoteAgent,
    isSigned: boolean,
    onEvent: (notification: Notification) => unknown,
  ) {
    this.#agent = agent;
    this.#onEvent = onEvent;
    // The agent's own limits bound its tasks, and a post refused for this would only come again.
    this.#mirror = new Mirror({ replays: isSigned, maxTaskBytes: Infinity });
  }

  get isBusy(): boolean {
    return this.#waiting > 0;
  }

  /** Resolves once the handler has taken everything that the post had to say. */
  take(post: Post): Promise<void> {
    const arrival = ++this.#arrivals;
    this.#waiting++;
    const taken = this.#turn.then(async () => {
      await this.#learn(post, arrival);
      await this.#handOn();
    });
    this.#turn = taken.catch(() => {}).then(() => this.#waiting--);
    return taken;
  }

  async #learn(post: Post, arrival: number): Promise<void> {
    const { event, place } = post;
    const mirror = this.#mirror;
    if (!mirror) return;

    const cursor = mirror.cursor ?? 0;
    if (place && place.generation <= cursor) return;
    if (event && place?.follows === cursor) return this.#add(mirror, event, post);

    const task = arrival > this.#covered || endsTask(event) ? await this.#fetch(post) : undefined;
    // A message is not part of the task, so no fetch would show it.
    if (event && "message" in event && !this.#messages.has(event.message.messageId)) {
      this.#messages.add(event.message.messageId);
      this.#add(mirror, event, post);
    }
    if (task) this.#add(mirror, { task }, post);
  }

  async #fetch({ taskId, event }: Post): Promise<Task> {
    for (let tries = 0; ; tries++) {
      const covered = this.#arrivals;
      const task = await this.#agent.getTask(taskId);
      if (isTerminal(task.status.state) || !endsTask(event)) {
        this.#covered = covered;
        return task;
      }

      const pause = CATCH_UP_MS[tries];
      if (!pause) throw invalidResponse(`task ${taskId} was posted as ended, and has not`);
      await sleep(pause, undefined);
    }
  }

  #add(mirror: Mirror, news: StreamResponse, { taskId, traceId, time }: Post): void {
    for (const event of mirror.take(news)) {
      this.#owed.push({
        taskId,
        traceId,
        type: Object.keys(event)[0] as Notification["type"],
        time: new Date(statusOf(event)?.timestamp ?? time),
        event,
        task: () => mirror.task() as Task,
      });
    }
    if (isTerminal(mirror.status.state)) this.#mirror = undefined;
  }

  async #handOn(): Promise<void> {
    for (const notification of [...this.#owed]) {
      await this.#onEvent(notification);
      this.#owed.shift();
    }
  }
}

function statusOf(event: StreamResponse): TaskStatus | undefined {
  if ("task" in event) return event.task.status;
  return "statusUpdate" in event ? event.statusUpdate.status : undefined;
}

function endsTask(event: StreamResponse | undefined): boolean {
  const status = event && statusOf(event);
  return status !== undefined && isTerminal(status.state);
}
