import { ProtocolError } from "../protocol/errors.ts";
import { GAP_KEY, REPLAY_EXTENSION } from "../protocol/extensions.ts";
import { limitHistory } from "../protocol/reducer.ts";
import { isTerminal } from "../protocol/states.ts";
import type { Task, TaskState } from "../protocol/types.ts";
import type { TaskRow } from "../store/rows.ts";
import type { Core } from "../tasks/core.ts";
import { discardsPartialArtifacts } from "../tasks/events.ts";
import type { Admission } from "../tasks/intake.ts";
import { readSnapshot, type TaskAt } from "../tasks/reading.ts";
import type { Runtime } from "../tasks/runtime.ts";
import type { Subscription } from "../tasks/subscription.ts";
import { credentialsExpired } from "./auth/auth.ts";
import type { Call } from "./call.ts";
import { EventStream, type WireEvent, wireEvent } from "./event-stream.ts";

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
    { task, subscription, call }: Admission & { kind: "task"; call: Call },
    { endsAt, historyLength, expiresAt }: Following,
  ): Promise<EventStream> {
    // A new task's first event is its snapshot, so nothing has to be read back.
    if (subscription && historyLength === undefined) {
      call.onClose(() => subscription.close());
      this.#expire(subscription, task.id, call, expiresAt);
      return this.#receipted(task.id, new EventStream([], subscription, endsAt), call);
    }

    subscription?.close();
    const rest = this.#subscribe(task.id, task.generation, call);
    this.#expire(rest, task.id, call, expiresAt);
    const snapshot = await snapshotOf(this.#runtime.core, task, historyLength);
    const head = [wireEvent({ task: snapshot }, task.generation)];
    return this.#receipted(task.id, new EventStream(head, rest, endsAt), call);
  }

  /** The task as it is, or the events after the call's cursor; then each later event. */
  async ofSubscriber(task: TaskRow, call: Call): Promise<EventStream> {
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
      const snapshot = await snapshotOf(this.#runtime.core, task);
      if (cursor !== undefined) snapshot.metadata = { ...snapshot.metadata, [GAP_KEY]: true };
      head.push(wireEvent({ task: snapshot }, task.generation));
    }

    const stream = this.#receipted(task.id, new EventStream(head, subscription), call);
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

export async function snapshotOf(core: Core, at: TaskAt, historyLength?: number): Promise<Task> {
  return limitHistory((await readSnapshot(core, at)).task, historyLength);
}
