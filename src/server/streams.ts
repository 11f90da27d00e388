import { ProtocolError } from "../protocol/errors.ts";
import { GAP_KEY, REPLAY_EXTENSION } from "../protocol/extensions.ts";
import { limitHistory, TaskReducer } from "../protocol/reducer.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type { Task, TaskState } from "../protocol/types.ts";
import type { TaskRow } from "../store/rows.ts";
import type { Core } from "../tasks/core.ts";
import { discardsPartialArtifacts, parseEvent } from "../tasks/events.ts";
import type { Admission } from "../tasks/intake.ts";
import { readSnapshot, type TaskAt } from "../tasks/reading.ts";
import { type Runtime, shuttingDown } from "../tasks/runtime.ts";
import type { Subscription } from "../tasks/subscription.ts";
import { credentialsExpired } from "./auth/auth.ts";
import type { Hold } from "./auth/unsent.ts";
import type { Call } from "./call.ts";
import { EventStream, sizeOf, type WireEvent, wireEvent } from "./event-stream.ts";

/** A send that has made or answered a task. */
type Sent = Admission & { kind: "task"; call: Call };

/** How a send's task is followed. */
interface Following {
  endsAt: (state: TaskState) => boolean;
  historyLength?: number;
  /** When to stop, because the caller's credentials have run out. */
  expiresAt?: number;
}

/** Opens the streams of tasks that a caller has been found to be allowed to read. */
export class Streams {
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** The task as the send left it, then each later event. */
  async ofSend(
    { task, subscription, call }: Sent,
    hold: Hold,
    { endsAt, historyLength, expiresAt }: Following,
  ): Promise<EventStream> {
    // A new task's first event is its snapshot, so nothing has to be read back.
    if (subscription && historyLength === undefined) {
      call.onClose(() => subscription.close());
      this.#expire(subscription, task.id, call, expiresAt);
      return this.#receipted(task.id, new EventStream([], { subscription, hold }, endsAt), call);
    }

    subscription?.close();
    const rest = this.#subscribe(task.id, task.generation, call);
    this.#expire(rest, task.id, call, expiresAt);
    const snapshot = await snapshotOf(this.#runtime.core, hold, task, historyLength);
    const head = [wireEvent({ task: snapshot }, task.generation)];
    const stream = new EventStream(head, { subscription: rest, hold }, endsAt);
    return this.#receipted(task.id, stream, call);
  }

  /** The task once it has ended or asks for something, or else as the send left it. */
  async resultOfSend(send: Sent, hold: Hold, isAwaited: boolean): Promise<Task> {
    const { core } = this.#runtime;
    const stream = await this.ofSend(send, hold, { endsAt: isOver });
    let reducer: TaskReducer | undefined = new TaskReducer();
    let [bytes, generation] = [0, 0];

    do {
      const events = await stream.next();
      if (!events) throw shuttingDown(send.task.id);
      bytes += sizeOf(events);
      generation = events.at(-1)?.generation as number;
      // A large task is read back at the end, and not kept for however long it takes.
      const isLast = stream.hasEnded || !isAwaited;
      if (!isLast && bytes > core.limits.subscriberBytes) reducer = undefined;
      if (reducer) for (const event of events) reducer.apply(parseEvent(event));
    } while (!stream.hasEnded && isAwaited);

    if (!reducer) return snapshotOf(core, hold, { id: send.task.id, generation });
    const room = hold.take(bytes - hold.bytes);
    if (room) await room;
    return reducer.task();
  }

  /** The task as it is, or the events after the call's cursor; then each later event. */
  async ofSubscriber(task: TaskRow, call: Call, hold: Hold): Promise<EventStream> {
    const cursor = call.extensions.includes(REPLAY_EXTENSION) ? call.cursor : undefined;
    const after = cursor !== undefined && /^\d+$/.test(cursor) ? Number(cursor) : Infinity;

    // One who names a cursor is owed the events that ended the task, unless some are withheld.
    const isOwedEvents = after < task.generation && !discardsPartialArtifacts(task, task.state);
    if (isTerminal(task.state) && !isOwedEvents) {
      throw new ProtocolError(
        "UNSUPPORTED_OPERATION",
        `Task ${task.id} has ended as ${task.state}`,
        {
          taskId: task.id,
          hint: "Read it with GetTask",
        },
      );
    }

    const canReplay = after <= task.generation;
    const subscription = this.#subscribe(task.id, canReplay ? after : task.generation, call);
    this.#expire(subscription, task.id, call, call.principal.expiresAt);
    const head: WireEvent[] = [];
    if (!canReplay) {
      const snapshot = await snapshotOf(this.#runtime.core, hold, task);
      if (cursor !== undefined) snapshot.metadata = { ...snapshot.metadata, [GAP_KEY]: true };
      head.push(wireEvent({ task: snapshot }, task.generation));
    }

    const stream = this.#receipted(task.id, new EventStream(head, { subscription, hold }), call);
    if (cursor !== undefined) call.activate([REPLAY_EXTENSION]);
    stream.mayStartQuiet = canReplay;
    return stream;
  }

  #subscribe(taskId: string, after: number, call: Call): Subscription {
    const subscription = this.#runtime.core.feeds.subscribe(taskId, after);
    // The log is read after attaching, so an event that falls between the two is not missed.
    subscription.fallBehind();
    call.onClose(() => subscription.close());
    return subscription;
  }

  /** A stream may last for days, and must not outlast the credentials that opened it. */
  #expire(subscription: Subscription, taskId: string, call: Call, at: number | undefined): void {
    if (at === undefined) return;
    const { clock } = this.#runtime.core;
    call.onClose(
      clock.after(at - clock.now(), () => subscription.close(credentialsExpired(taskId))),
    );
  }

  /** Retention waits until a caller has been sent the end. */
  #receipted(taskId: string, stream: EventStream, call: Call): EventStream {
    call.onDelivered(() => {
      if (stream.finalState && isTerminal(stream.finalState))
        this.#runtime.retention.received(taskId);
    });
    return stream;
  }
}

function isOver(state: TaskState): boolean {
  return isTerminal(state) || isInterrupted(state);
}

export async function snapshotOf(
  { store }: Core,
  allowance: Hold,
  at: TaskAt,
  historyLength?: number,
): Promise<Task> {
  return limitHistory((await readSnapshot({ store, allowance }, at)).task, historyLength);
}
