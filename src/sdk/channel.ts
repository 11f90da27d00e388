import {
  type AgentExecutor,
  DefaultExecutionEventBus,
  type ExecutionEventBus,
  type RequestContext,
} from "@a2a-js/sdk/server";
import { Keyring } from "../agent/credential.ts";
import { recordError } from "../agent/errors.ts";
import { isTerminal } from "../protocol/states.ts";
import type { RecordedError } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import type { TaskRef } from "../tasks/events.ts";
import type { Subscription } from "../tasks/subscription.ts";
import { about } from "../tasks/tracing.ts";

/** The turn that hears the executor. */
export interface Listener {
  published(event: unknown): void;
  /** The executor has said that it will publish no more. */
  finished(): void;
  /** No call of `execute` is under way any more. */
  returned(): void;
  threw(error: RecordedError, thrown: unknown): void;
  /** The next turn has begun. */
  replaced(): void;
}

/**
 * This node's line to the executor about one task. As in the SDK, the task's turns share one bus,
 * so a call of `execute` that has waited in memory for the answer can carry on publishing.
 */
export class Channel {
  readonly task: TaskRef;
  readonly keyring: Keyring = new Keyring();
  readonly #core: Core;
  readonly #executor: AgentExecutor;
  readonly #bus: ExecutionEventBus = new DefaultExecutionEventBus();
  #listener: Listener | undefined;
  #calls: number = 0;
  #watching: Subscription | undefined;
  #isOver: boolean = false;

  constructor(core: Core, executor: AgentExecutor, task: TaskRef) {
    this.task = task;
    this.#core = core;
    this.#executor = executor;
    this.#bus.on("event", (event) => this.#listener?.published(event));
    this.#bus.on("finished", () => this.#listener?.finished());
  }

  async execute(context: RequestContext, listener: Listener): Promise<void> {
    this.#listener?.replaced();
    this.#listener = listener;
    this.#isOver = false;
    this.#calls++;
    try {
      await this.#executor.execute(context, this.#bus);
    } catch (thrown) {
      const error = this.report("the agent threw", thrown);
      this.#listener?.threw(error, thrown);
    }

    if (--this.#calls > 0) return;
    this.#watching?.close();
    this.#watching = undefined;
    this.#listener?.returned();
  }

  /** Logs an error, and gives it as it may be stored. */
  report(what: string, thrown: unknown): RecordedError {
    const error = recordError(thrown, this.keyring);
    this.#core.log.error({ ...about(this.task), error }, what);
    return error;
  }

  /** The executor has ended the task. */
  close(): void {
    this.#isOver = true;
    this.#listener = undefined;
    this.#bus.finished();
  }

  /** The task has ended without the executor's doing. It is told once, and no longer heard. */
  async cancel(): Promise<void> {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#listener = undefined;
    try {
      await this.#executor.cancelTask(this.task.id, this.#bus);
    } catch (thrown) {
      this.report("cancelTask threw", thrown);
    }
    this.#bus.finished();
  }

  /** A parked task has no lease to bring word of its end, which a call that is still running needs. */
  async watch(): Promise<void> {
    if (this.#calls === 0 || this.#watching) return;
    const subscription = this.#core.feeds.subscribe(this.task.id, 0);
    this.#watching = subscription;
    subscription.fallBehind();

    try {
      for (let events = await subscription.next(); events; events = await subscription.next()) {
        const state = events.at(-1)?.state;
        if (state === "TASK_STATE_CANCELED" || state === "TASK_STATE_FAILED") this.cancel();
        if (state && isTerminal(state)) break;
      }
    } catch (error) {
      this.#core.log.warn({ ...about(this.task), err: error }, "stopped watching a parked task");
    }
    subscription.close();
  }
}

/** The channels of parked tasks. Each lasts only while the executor holds on to its bus. */
export class Channels {
  readonly #core: Core;
  readonly #executor: AgentExecutor;
  readonly #kept: Map<string, WeakRef<Channel>> = new Map();
  readonly #collected: FinalizationRegistry<string> = new FinalizationRegistry((taskId) => {
    if (!this.find(taskId)) this.#kept.delete(taskId);
  });

  constructor(core: Core, executor: AgentExecutor) {
    this.#core = core;
    this.#executor = executor;
  }

  find(taskId: string): Channel | undefined {
    return this.#kept.get(taskId)?.deref();
  }

  open(task: TaskRef): Channel {
    return this.find(task.id) ?? new Channel(this.#core, this.#executor, task);
  }

  keep(channel: Channel): void {
    const { id } = channel.task;
    if (this.find(id) === channel) return;
    this.#kept.set(id, new WeakRef(channel));
    this.#collected.register(channel, id);
  }

  forget(taskId: string): void {
    this.#kept.delete(taskId);
  }
}
