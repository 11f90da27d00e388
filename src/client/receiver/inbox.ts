import { generationOf } from "../../protocol/extensions.ts";
import { canonicalJson } from "../../protocol/json.ts";
import { isInterrupted, isTerminal } from "../../protocol/states.ts";
import type { StreamResponse, Task, TaskStatus } from "../../protocol/types.ts";
import type { RemoteAgent } from "../agent.ts";
import { invalidResponse } from "../errors.ts";
import { Mirror } from "../mirror.ts";
import { isSameStatus } from "../reconcile.ts";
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

/** The pauses before asking again, when an agent posts a stop that GetTask does not show yet. */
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
  /** The generation of the last fetch. Artifacts have come that far, though statuses may not. */
  #fetched: number = 0;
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

    if (place) {
      const cursor = mirror.cursor ?? 0;
      const reached = Math.max(cursor, this.#fetched);
      const known = event && "artifactUpdate" in event ? reached : cursor;
      if (place.generation <= known && !isRenumbered(event, mirror.status)) return;
      if (event && [known, reached].includes(place.follows)) return this.#add(mirror, event, post);
    }

    const isCovered = !place && arrival <= this.#covered && !stopIn(event);
    const task = isCovered ? undefined : await this.#fetch(post);
    // A message is not part of the task, so no fetch would show it.
    if (event && "message" in event && !this.#messages.has(event.message.messageId)) {
      this.#messages.add(event.message.messageId);
      this.#add(mirror, event, post);
    }
    if (task) this.#add(mirror, { task: this.#asOf(post, task, mirror) }, post);
  }

  /** A task that has run ahead of a signed post is held back, for the statuses queued behind it. */
  #asOf({ event, place }: Post, task: Task, mirror: Mirror): Task {
    if (!place) return task;
    const { generation } = place;
    this.#fetched = generationOf(task) ?? 0;
    if (this.#fetched <= generation) return task;

    const isAtWork = mirror.status.state === "TASK_STATE_WORKING";
    const working: TaskStatus = isAtWork ? mirror.status : { state: "TASK_STATE_WORKING" };
    const status = (event && statusOf(event)) ?? working;
    return { ...task, status, metadata: { ...task.metadata, generation } };
  }

  async #fetch({ taskId, event, place }: Post): Promise<Task> {
    // An agent that numbers its posts has stored them first.
    const stop = place ? undefined : stopIn(event);
    for (let tries = 0; ; tries++) {
      const covered = this.#arrivals;
      const task = await this.#agent.getTask(taskId);
      if (stop && !hasReached(task.status, stop)) {
        const pause = CATCH_UP_MS[tries];
        if (pause) {
          await sleep(pause, undefined);
          continue;
        }
        // A question that never shows may have been answered since, but an ending is for good.
        if (isTerminal(stop.state)) {
          throw invalidResponse(`task ${taskId} was posted as ended, and has not`);
        }
      }
      this.#covered = covered;
      return task;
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
        task: () => withoutRepeats(mirror.task() as Task),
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

/** An agent that was restored from a backup gives the numbers of its lost events to new ones. */
function isRenumbered(event: StreamResponse | undefined, known: TaskStatus): boolean {
  const status = event && statusOf(event);
  return status !== undefined && (isTerminal(status.state) || isLater(status, known));
}

function isLater(one: TaskStatus, other: TaskStatus): boolean {
  return Date.parse(one.timestamp ?? "") > Date.parse(other.timestamp ?? "");
}

/** The event's status, if it is an ending or a question. */
function stopIn(event: StreamResponse | undefined): TaskStatus | undefined {
  const status = event && statusOf(event);
  return status && (isTerminal(status.state) || isInterrupted(status.state)) ? status : undefined;
}

function hasReached(stored: TaskStatus, stop: TaskStatus): boolean {
  if (isTerminal(stored.state) || isTerminal(stop.state)) return isTerminal(stored.state);
  return isLater(stored, stop) || isSameStatus(stored, stop);
}

/** A fetch that ran ahead has the questions and answers that later posts add to the history. */
function withoutRepeats(task: Task): Task {
  const history = new Map(task.history?.map((each) => [canonicalJson(each), each]));
  return task.history ? { ...task, history: [...history.values()] } : task;
}
