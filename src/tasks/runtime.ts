import { ProtocolError } from "../protocol/errors.ts";
import type { Queue } from "../store/leases.ts";
import { Answers } from "./answers.ts";
import type { Core } from "./core.ts";
import { sendSweeper } from "./deduplication.ts";
import { Endings } from "./endings.ts";
import type { Handler } from "./handler.ts";
import { Intake } from "./intake.ts";
import { followPeers } from "./peers.ts";
import { Retention, type RetentionPolicy } from "./retention.ts";
import { Signals } from "./signals.ts";
import { Worker } from "./worker.ts";

const SWEEP_MS: number = 60_000;

export interface Stranded extends Queue {
  tasks: number;
}

/** One node's task machinery, started and stopped as a whole. */
export class Runtime {
  /** Called when another node says that it has changed a task. Any such hint may be lost. */
  onHint: (taskId: string) => void = () => {};
  readonly core: Core;
  readonly handlers: Handler[];
  readonly answers: Answers;
  readonly endings: Endings;
  readonly signals: Signals;
  readonly retention: Retention;
  readonly worker: Worker;
  #isStopping: boolean = false;

  constructor(core: Core, handlers: readonly Handler[], leaseMs: number) {
    this.core = core;
    this.handlers = [...handlers];
    this.worker = new Worker(core, handlers, leaseMs);
    this.retention = new Retention(core);
    this.signals = new Signals(core, this.worker);
    this.answers = new Answers(core, this.worker);
    this.endings = new Endings(core, this.worker);
  }

  get isStopping(): boolean {
    return this.#isStopping;
  }

  /** How many tasks this node holds. */
  get running(): number {
    return this.worker.runningTasks().length;
  }

  /** A task has been put in the store's queue. */
  wake(): void {
    this.worker.wake();
  }

  /** Takes up a handler after the start. One that is here already stays, and is returned. */
  adopt(handler: Handler): Handler {
    const known = this.worker.handlerOf(handler);
    if (known) return known;
    this.handlers.push(handler);
    this.worker.add(handler);
    return handler;
  }

  intake(handler: Handler): Intake {
    return new Intake(this.core, this.worker, this.endings, handler);
  }

  start(policies: readonly RetentionPolicy[]): void {
    this.retention.start(
      policies,
      this.handlers.map((handler) => handler.agent),
    );
    this.core.files.start(this.core.scheduler);
    this.endings.start();
    this.worker.start();
    followPeers(this.core, this.worker, (taskId) => this.onHint(taskId));
    this.core.scheduler.every("forget old sends", SWEEP_MS, sendSweeper(this.core));
  }

  /** Live tasks of agents or revisions that this node does not serve. */
  async stranded(): Promise<Stranded[]> {
    const queues = await this.core.store.leases.queues();
    return queues.filter((queue) => !this.worker.handlerOf(queue));
  }

  /** Hands every lease back and ends every stream. */
  async stop(): Promise<void> {
    this.#isStopping = true;
    await this.worker.stop();
    this.core.feeds.close();
    await this.core.scheduler.stop();
    await this.core.committer.drain();
  }
}

export function shuttingDown(taskId?: string): ProtocolError {
  return new ProtocolError("UNAVAILABLE", "The server is shutting down", {
    taskId,
    hint: taskId ? `Task ${taskId} is saved and will resume` : "Send the request again",
  });
}
