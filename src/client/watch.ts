import type { LonghaulError } from "../protocol/errors.ts";
import { GAP_KEY, generationOf } from "../protocol/extensions.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type { StreamResponse, Task, TaskState, TaskStatusUpdateEvent } from "../protocol/types.ts";
import type { Backlog } from "./backlog.ts";
import type { CallOptions, EventBatches } from "./calls.ts";
import { isTransient } from "./errors.ts";
import type { Mirror } from "./mirror.ts";
import { Pace, type Round } from "./pace.ts";
import type { Remote } from "./remote.ts";
import { after, CLOSED, sleep } from "./time.ts";
import type { ConnectionUpdate } from "./updates.ts";

/** Heartbeats prove the link and not the subscription, so a stream of nothing else is renewed. */
const IDLE_PERIODS_WITHOUT_EVENT: number = 6;

const LAST_BYTES_MS: number = 100;

/** The rest of a send's stream. */
export interface OpenStream {
  batches: EventBatches;
  closer: AbortController;
}

/**
 * Closes a stream that has said all that it had to. The agent gets a moment to end it first,
 * because a connection that is cut cannot be used for the next request.
 */
export function letEnd({ batches, closer }: OpenStream): void {
  const cut = (): void => closer.abort(CLOSED);
  const clear = after(LAST_BYTES_MS, cut);
  batches
    .next()
    .then(({ done }) => done || cut(), cut)
    .finally(clear);
}

/**
 * Keeps a mirror up to date, by stream or by poll, through any number of lost connections. It
 * moves only when it is stepped, and never ends by itself: the task's state says when to close it.
 */
export class Watch {
  readonly #remote: Remote;
  readonly #mirror: Mirror;
  readonly #backlog: Backlog;
  readonly #closer: AbortController;
  readonly #call: CallOptions;
  readonly #steps: AsyncGenerator<boolean, never>;
  #connection: ConnectionUpdate["state"];
  #batches: EventBatches | undefined;
  /** A replay is being added to content that came by an earlier stream. */
  #isSpliced: boolean = false;

  constructor(
    remote: Remote,
    mirror: Mirror,
    backlog: Backlog,
    headers: CallOptions["headers"],
    stream?: OpenStream,
  ) {
    this.#remote = remote;
    this.#mirror = mirror;
    this.#backlog = backlog;
    this.#closer = stream?.closer ?? new AbortController();
    this.#call = { headers, signal: this.#closer.signal };
    this.#connection = remote.streams ? "streaming" : "polling";
    this.#steps = this.#run(stream?.batches);
  }

  /** Waits for something to happen. True if that was hearing from the agent about the task. */
  async step(): Promise<boolean> {
    return (await this.#steps.next()).value;
  }

  close(): void {
    const [batches, closer] = [this.#batches, this.#closer];
    if (batches && isTerminal(this.#mirror.status.state)) letEnd({ batches, closer });
    else closer.abort(CLOSED);
  }

  async *#run(first: EventBatches | undefined): AsyncGenerator<boolean, never> {
    const { settings, streams, subscribes } = this.#remote;
    const pace = new Pace(settings, streams && subscribes);
    // A replay says nothing while a question stands, so it cannot confirm that one does.
    let mustConfirm = isInterrupted(this.#mirror.status.state) && !this.#mirror.answeredAt;

    for (let sent = first; ; sent = undefined) {
      const kind = sent ? "stream" : mustConfirm ? "poll" : pace.next;
      const owesSnapshot = !sent && this.#mirror.cursor === undefined;
      const round: Round = { kind, owesSnapshot, brought: "nothing", duration: 0 };
      const start = performance.now();
      try {
        if (kind === "poll") await this.#poll(round);
        else yield* this.#read(sent ?? this.#subscribe(), round);
        mustConfirm = false;
      } catch (error) {
        round.error = error;
      }
      this.#batches = undefined;
      this.#closer.signal.throwIfAborted();
      round.duration = performance.now() - start;

      const delay = pace.after(round, this.#mirror.status.state !== "TASK_STATE_UNSPECIFIED");
      const hasPolled = kind === "poll" && !round.error;
      if (isTransient(round.error)) this.#announce("reconnecting", round.error);
      else if (kind === "stream" && !round.error) this.#announce("reconnecting");
      yield hasPolled;
      if (!hasPolled || pace.next === "poll") await sleep(delay, this.#closer.signal);
    }
  }

  #subscribe(): EventBatches {
    const request = { id: this.#mirror.id as string, after: this.#mirror.cursor };
    this.#isSpliced =
      request.after !== undefined && Boolean(this.#mirror.task()?.artifacts?.length);
    return this.#remote.calls.subscribeToTask(request, this.#call);
  }

  async #poll(round: Round): Promise<void> {
    const task = await this.#remote.calls.getTask({ id: this.#mirror.id as string }, this.#call);
    const { state } = task.status;
    if (!isTerminal(state) && !isInterrupted(state)) this.#announce("polling");
    this.#take({ task }, round);
  }

  async *#read(batches: EventBatches, round: Round): AsyncGenerator<boolean> {
    const patience = this.#remote.settings.idleTimeout * IDLE_PERIODS_WITHOUT_EVENT;
    let lastEventAt = performance.now();
    this.#batches = batches;

    for await (const batch of batches) {
      this.#announce("streaming");
      if (round.brought === "nothing") round.brought = "heartbeats";
      for (const event of batch) {
        if ("statusUpdate" in event && round.owesSnapshot && !this.#remote.replays) {
          await this.#verify(event.statusUpdate.status.state, round);
        } else if ("statusUpdate" in event && this.#isSpliced) {
          await this.#verifySplice(event.statusUpdate, round);
        }
        this.#take(event, round);
      }

      if (batch.length === 0 && performance.now() - lastEventAt > patience) return;
      yield batch.length > 0;
      if (batch.length > 0) lastEventAt = performance.now();
    }
  }

  /**
   * Where events have no numbers, one that fell between a snapshot and the stream after it may
   * have been lost or doubled unseen. So the stored artifacts are read before the task stops.
   */
  async #verify(state: TaskState, round: Round): Promise<void> {
    if (!isTerminal(state) && !isInterrupted(state)) return;
    const { settings } = this.#remote;

    // The store may be a little behind the stream.
    for (let tries = 0; tries < settings.attempts; tries++) {
      if (tries > 0) await sleep(settings.retryDelay, this.#closer.signal);
      const task = await this.#stored();
      if (!task) return;
      if (task.status.state === state) {
        return this.#take({ task: { ...task, status: this.#mirror.status } }, round);
      }
    }
  }

  /**
   * An agent that was restored from a backup gives the numbers of its lost events to new ones, so
   * a replay may carry on from other content than was seen. The stored artifacts settle it.
   */
  async #verifySplice(update: TaskStatusUpdateEvent, round: Round): Promise<void> {
    const { state } = update.status;
    if (!isTerminal(state) && !isInterrupted(state)) return;
    const task = await this.#stored();
    if (!task || generationOf(task) !== generationOf(update)) return;

    const { status, cursor: generation } = this.#mirror;
    this.#take(
      {
        task: {
          ...task,
          status,
          history: this.#mirror.task()?.history,
          metadata: { ...task.metadata, generation },
        },
      },
      round,
    );
    this.#isSpliced = false;
  }

  /** Undefined if the agent will not give it. */
  #stored(): Promise<Task | undefined> {
    return this.#remote.calls
      .getTask({ id: this.#mirror.id as string }, this.#call)
      .catch((error) => {
        if (isTransient(error)) throw error;
        return undefined;
      });
  }

  #take(event: StreamResponse, round: Round): void {
    this.#closer.signal.throwIfAborted();
    if ("task" in event && event.task.metadata?.[GAP_KEY]) {
      const text = "Missed events could not be replayed, so progress messages may be lacking";
      this.#backlog.add({ type: "warning", code: "gap", text });
    }

    const news = this.#mirror.take(event);
    for (const each of news) this.#backlog.add(each);
    if (round.brought !== "news") round.brought = news.length > 0 ? "news" : "old news";
  }

  #announce(state: ConnectionUpdate["state"], error?: LonghaulError): void {
    if (state === this.#connection) return;
    this.#connection = state;
    this.#backlog.add({ type: "connection", state, error });
  }
}
