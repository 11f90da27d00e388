import { type Duration, describeDuration, milliseconds } from "../protocol/duration.ts";
import { QUESTION_KEY } from "../protocol/extensions.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type { Message, StreamResponse, Task } from "../protocol/types.ts";
import { Backlog } from "./backlog.ts";
import type { CallOptions } from "./calls.ts";
import { type CancelOptions, cancel } from "./cancel.ts";
import { ClientError, concerning, hasCode, isInDoubt } from "./errors.ts";
import { flatten } from "./flatten.ts";
import { Mirror } from "./mirror.ts";
import type { Remote } from "./remote.ts";
import { type Question, questionIn, type Result, resultOfMessage, resultOfTask } from "./result.ts";
import { Retries } from "./retry.ts";
import type { SavedHandle } from "./saved.ts";
import { type Acceptance, type Content, type SendOptions, send } from "./send.ts";
import { abortable, after, either } from "./time.ts";
import type { Update } from "./updates.ts";
import { letEnd, Watch } from "./watch.ts";

export interface WaitOptions {
  /** Then TIMEOUT is thrown, with the task's id. The task goes on. */
  timeout?: Duration;
  signal?: AbortSignal;
  /** Wait through questions too, for when someone else will answer them. */
  untilEnd?: boolean;
}

export interface AnswerOptions {
  /** The name of the question that is meant. Default the one that this handle last gave you. */
  question?: string;
}

export type ReplyOptions = Omit<SendOptions, "taskId"> & AnswerOptions;

/** Where a handle begins: with what an agent has just said, after what had been seen before. */
export type Start = Partial<Acceptance> & Pick<SavedHandle, "seen" | "cursor">;

/**
 * One remote task. It follows the task while a loop or `result` is waiting on it, and lets go of
 * the connection when they stop. Any of them may be called again, after an error too.
 *
 * @example
 * for await (const update of handle) {
 *   if (update.type === "artifact") process.stdout.write(update.text);
 *   if (update.type === "status" && update.question) await handle.reply("yes");
 * }
 */
export class Handle implements AsyncIterable<Update> {
  readonly #remote: Remote;
  readonly #headers: CallOptions["headers"];
  readonly #mirror: Mirror;
  readonly #backlog: Backlog;
  #message: Message | undefined;
  #watch: Watch | undefined;
  /** The step or the reply that is under way. Everyone who is waiting shares it. */
  #busy: Promise<void> | undefined;
  #waiters: number = 0;
  /** The task has been heard of since the handle last let go of it. */
  #isFresh: boolean = false;
  #asked: Question | undefined;

  constructor(remote: Remote, start: Start, headers: CallOptions["headers"]) {
    const { replays, settings } = remote;
    const { seen, cursor } = start;
    this.#remote = remote;
    this.#headers = headers;
    this.#mirror = new Mirror({ replays, maxTaskBytes: settings.maxTaskBytes, seen, cursor });
    this.#backlog = new Backlog(this.#mirror);
    this.#accept(start);
  }

  /** Undefined if the agent answered with a bare Message and made no task. */
  get id(): string | undefined {
    return this.#mirror.id;
  }

  get contextId(): string | undefined {
    return (this.task ?? this.#message)?.contextId || undefined;
  }

  /** The task as far as it has been followed. */
  get task(): Task | undefined {
    return this.#mirror.task();
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<Update> {
    return this.updates();
  }

  /**
   * Each update once, carrying on from where the last loop stopped. It ends with the task, or at
   * a request for input that the loop leaves unanswered. It watches on through AUTH_REQUIRED.
   */
  updates(options: WaitOptions = {}): AsyncIterableIterator<Update> {
    return flatten(this.#batches(options));
  }

  /** Waits until the task completes or asks something. Throws if it ends any other way. */
  async result(options: WaitOptions = {}): Promise<Result> {
    const { signal, leave } = this.#enter(options);
    try {
      while (!this.#hasStopped(() => !options.untilEnd)) await abortable(this.#advance(), signal);
    } finally {
      leave();
    }

    const { task } = this;
    const result = task
      ? resultOfTask(task, this.#message)
      : resultOfMessage(this.#message as Message);
    this.#asked = result.question;
    return result;
  }

  /** Answers the task's question. Resolves once the agent has the answer. */
  async reply(content: Content, options: ReplyOptions = {}): Promise<void> {
    const taskId = this.#requireId();
    const name = options.question ?? this.#question()?.name;
    const metadata = name ? { ...options.metadata, [QUESTION_KEY]: name } : options.metadata;
    const fields = {
      headers: this.#headers,
      ...options,
      taskId,
      contextId: options.contextId ?? this.contextId,
      metadata,
    };

    await this.#answer(() => send(this.#remote, content, fields));
  }

  /** Gives a Longhaul agent the credential that it asked for, outside the conversation. */
  async authorize(credential: string, options: CallOptions & AnswerOptions = {}): Promise<void> {
    const id = this.#requireId();
    const name = options.question ?? this.#question()?.name;
    if (!name) {
      throw new ClientError("NOT_APPLICABLE", `Task ${id} has named no credential that it needs`, {
        hint: "If it is waiting for authorization, do as its message says, or use reply",
        taskId: id,
      });
    }

    const { calls, settings } = this.#remote;
    const call = { headers: this.#headers, ...options };
    let mayHaveArrived = false;
    const supply = (): Promise<void> =>
      calls.supplyCredential({ id, name, credential }, call).catch((error) => {
        // The request is no longer open because the try whose answer was lost has met it.
        if (mayHaveArrived && hasCode(error, "UNSUPPORTED_OPERATION")) return;
        mayHaveArrived ||= isInDoubt(error);
        throw error;
      });
    await this.#answer(() => new Retries(settings, options.signal).run(supply).then(() => ({})));
  }

  /**
   * Gives the task as the agent left it: CANCELED, unless the agent is still winding it down.
   * Throws TASK_NOT_CANCELABLE if it had ended another way.
   */
  async cancel(options: CancelOptions = {}): Promise<Task> {
    const id = this.#requireId();
    const call = { headers: this.#headers, ...options };
    const task = await cancel(this.#remote, id, call).catch((error): Task => {
      const known = this.task as Task;
      const { state } = known.status;
      const hadEndedOtherwise = isTerminal(state) && state !== "TASK_STATE_CANCELED";
      if (!hasCode(error, "TASK_NOT_FOUND") || hadEndedOtherwise) throw concerning(id, error);
      // An agent may forget a task as soon as it is cancelled (§3.3.1).
      return { ...known, status: { state: "TASK_STATE_CANCELED" } };
    });

    if (!isTerminal(task.status.state)) return task;
    this.#release();
    this.#take({ task });
    return this.task as Task;
  }

  /** For `reattach`, whose updates begin with the first that has not been read from this handle. */
  save(): SavedHandle {
    return { url: this.#remote.url, taskId: this.#requireId(), ...this.#backlog.progress };
  }

  /** Closes the stream of a send that is not going to be read. The task goes on. */
  detach(): void {
    if (this.#waiters === 0) this.#release();
  }

  async *#batches(options: WaitOptions): AsyncGenerator<() => Update | undefined> {
    const { signal, leave } = this.#enter(options);
    const stopsAt = (question: Question): boolean =>
      !options.untilEnd && question.needs === "input";
    try {
      for (let failure: { error: unknown } | undefined; ; ) {
        while (!this.#backlog.isEmpty) yield () => this.#nextUpdate();
        // What arrived before a fault is given before it is thrown.
        if (failure) throw failure.error;
        if (this.#hasStopped(stopsAt)) return;
        await abortable(this.#advance(), signal).catch((error) => (failure = { error }));
      }
    } finally {
      leave();
    }
  }

  #nextUpdate(): Update | undefined {
    const update = this.#backlog.next();
    if (update?.type === "status") this.#asked = update.question ?? this.#asked;
    return update;
  }

  #enter({ timeout, signal }: WaitOptions): { signal: AbortSignal; leave: () => void } {
    const timer = new AbortController();
    const ms = timeout === undefined ? undefined : milliseconds(timeout, "The timeout");
    const clear = ms === undefined ? undefined : after(ms, () => timer.abort(this.#timeout(ms)));
    this.#waiters++;

    const leave = (): void => {
      clear?.();
      this.#waiters--;
      this.detach();
    };
    return { signal: either(timer, signal), leave };
  }

  #hasStopped(stopsAt: (question: Question) => boolean): boolean {
    const { id, status, answeredAt } = this.#mirror;
    if (id === undefined || isTerminal(status.state)) return true;
    if (!isInterrupted(status.state) || !this.#isFresh) return false;

    // Some agents go on showing a question while they work on its answer.
    // With no timestamp, that cannot be told from asking it again, so the wait is short.
    const { sendTimeout, answerTimeout } = this.#remote.settings;
    const patience = status.timestamp ? sendTimeout : Math.min(answerTimeout, sendTimeout);
    const isAnswered = answeredAt !== undefined && performance.now() - answeredAt < patience;
    return !isAnswered && stopsAt(questionIn(status) as Question);
  }

  #advance(): Promise<void> {
    return this.#busy ?? this.#occupy(this.#step());
  }

  #occupy(work: Promise<void>): Promise<void> {
    const busy = work.finally(() => {
      if (this.#busy === busy) this.#busy = undefined;
    });
    return (this.#busy = busy);
  }

  async #step(): Promise<void> {
    const watch = (this.#watch ??= new Watch(
      this.#remote,
      this.#mirror,
      this.#backlog,
      this.#headers,
    ));
    this.#backlog.trim();
    try {
      if ((await watch.step()) && watch === this.#watch) this.#isFresh = true;
    } catch (error) {
      // Whoever closed the watch has seen to what comes next.
      if (watch !== this.#watch) return;
      this.#release();
      throw concerning(this.id as string, error);
    }
  }

  /** Nothing is followed meanwhile, or the same events could come by two streams. */
  async #answer(deliver: () => Promise<Partial<Acceptance>>): Promise<void> {
    this.#release();
    const delivery = deliver().then((acceptance) => {
      this.#release();
      this.#asked = undefined;
      // A Longhaul agent's answer to a reply already shows what became of the question.
      if (!this.#remote.replays || !acceptance.events) this.#mirror.markAnswered();
      this.#accept(acceptance);
    });

    this.#occupy(delivery.catch(() => {}));
    await delivery.catch((error) => Promise.reject(concerning(this.id as string, error)));
  }

  #accept({ events = [], stream }: Partial<Acceptance>): void {
    try {
      for (const event of events) this.#take(event);
    } catch (error) {
      stream?.closer.abort();
      throw this.id === undefined ? error : concerning(this.id, error);
    }

    // A message in answer to a reply says nothing of where the task stands.
    this.#isFresh = events.some((event) => !("message" in event));
    if (!stream) return;
    if (!this.#isFresh || isTerminal(this.#mirror.status.state)) letEnd(stream);
    else this.#watch = new Watch(this.#remote, this.#mirror, this.#backlog, this.#headers, stream);
  }

  #take(event: StreamResponse): void {
    if ("message" in event) this.#message = event.message;
    for (const news of this.#mirror.take(event)) this.#backlog.add(news);
  }

  #release(): void {
    this.#watch?.close();
    this.#watch = undefined;
    this.#isFresh = false;
  }

  #question(): Question | undefined {
    return this.#asked ?? questionIn(this.#mirror.status);
  }

  #requireId(): string {
    if (this.id !== undefined) return this.id;
    throw new ClientError("NOT_APPLICABLE", "The agent answered with a message, and made no task", {
      hint: "To go on, send another message with this handle's contextId",
    });
  }

  #timeout(ms: number): ClientError {
    const problem = `Task ${this.id} is still ${this.#mirror.status.state} after ${describeDuration(ms)}`;
    return new ClientError("TIMEOUT", problem, {
      hint: "It was not cancelled: wait again, or attach to it later by its id",
      taskId: this.id,
    });
  }
}
