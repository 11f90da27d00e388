import { describeDuration } from "../protocol/duration.ts";
import type { LonghaulError } from "../protocol/errors.ts";
import { LIMIT_KEY, lineageOf } from "../protocol/lineage.ts";
import { isIncomplete } from "../protocol/reducer.ts";
import type { Part } from "../protocol/types.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import { artifactEvent, type Ending, endEvent, usageEvent } from "../tasks/events.ts";
import type { Past } from "../tasks/handler.ts";
import { type Lease, stopped, type Tenant } from "../tasks/lease.ts";
import { Spending } from "../tasks/spending.ts";
import { about } from "../tasks/tracing.ts";
import type { Change } from "../tasks/write-buffer.ts";
import { type Content, toIncoming } from "./content.ts";
import { createTaskContext } from "./context.ts";
import type { AgentSettings } from "./define.ts";
import { recordError } from "./errors.ts";
import type { Queues } from "./escalation.ts";
import { failureOf } from "./failure.ts";
import { fileReader } from "./input.ts";
import { type Ender, Operations } from "./operations.ts";
import type { Delegate } from "./script.ts";
import { StallWatch } from "./stall.ts";

/** Shared, because building an error for every task that ends is costly. */
const ENDED: LonghaulError = stopped("TASK_ENDED", "The task has ended");

/** An agent, with what its server provides for it. */
export interface Hosted {
  agent: AgentSettings;
  delegate: Delegate;
  queues: Queues;
}

/** One pass of an agent's `run` over one task, from taking the lease to giving it up. */
export class Run implements Tenant, Ender {
  readonly #core: Core;
  readonly #hosted: Hosted;
  readonly #lease: Lease;
  readonly #stall: StallWatch;
  readonly #operations: Operations;
  readonly #spending: Spending;
  #isUsageUntold: boolean = false;

  constructor(core: Core, hosted: Hosted, lease: Lease, past: Past) {
    const { agent } = hosted;
    this.#core = core;
    this.#hosted = hosted;
    this.#lease = lease;
    this.#spending = new Spending([agent.budget, lineageOf(past.input).budget]);
    const operations = new Operations({
      core,
      lease,
      past,
      queues: hosted.queues,
      spending: this.#spending,
      ender: this,
    });
    this.#operations = operations;
    this.#stall = new StallWatch(core.clock, {
      timeout: agent.stallTimeout,
      isExcused: () => operations.hasOwnLimit || lease.isSaving,
      onStall: () => {
        const reason = `The task stalled: no progress for ${describeDuration(agent.stallTimeout)}`;
        this.finish({ state: "TASK_STATE_FAILED", reason });
      },
    });
  }

  async start(past: Past): Promise<void> {
    const lease = this.#lease;
    const { replay, keyring, patience } = this.#operations;
    this.#stall.reset();
    lease.let(this);
    this.#account(past.checkpoints);
    const { agent, delegate } = this.#hosted;
    try {
      const reader = fileReader(this.#core.files, patience);
      const task = createTaskContext({
        task: lease.task,
        past,
        replay,
        keyring,
        reader,
        delegate,
        effects: this.#operations,
      });
      await this.#complete(await agent.run(task));
    } catch (error) {
      this.fail(error);
    }
  }

  committed(checkpoints: readonly Checkpoint[]): void {
    if (this.#lease.isHeld && !this.#operations.replay.isStopped) this.#stall.reset();
    else this.#stall.stop();

    this.#account(checkpoints);
    this.#operations.waits.note(checkpoints);
    this.#operations.replay.add(checkpoints);
  }

  evicted(reason: LonghaulError): void {
    this.#stall.stop();
    this.#operations.abort(reason);
  }

  finish(ending: Ending, change: Change = {}, onCommit?: () => void): void {
    if (this.#operations.isAborted) return;
    const { task } = this.#lease;
    const metadata = {
      usage: this.#spending.closing(this.#operations.waits.expected),
      ...ending.metadata,
    };
    const events = [
      ...(change.events ?? []),
      ...(ending.artifacts ?? []).map((artifact) =>
        artifactEvent(task, artifact, false, !isIncomplete(artifact)),
      ),
      endEvent(task, this.#core.clock.now(), Object.assign({}, ending, { metadata })),
    ];

    this.evicted(ENDED);
    this.#operations.whenHeld(() =>
      this.#lease.write(Object.assign({}, change, { events })).then(onCommit),
    );
  }

  fail(thrown: unknown): void {
    if (this.#operations.isAborted) return;
    const error = recordError(thrown, this.#operations.keyring);
    const { isInternal, ...ending } = failureOf(thrown, error.message);
    if (isInternal) this.#core.log.error({ ...about(this.#lease.task), error }, "the agent threw");
    this.finish(ending, { checkpoints: [{ kind: "failure", error }] });
  }

  async #complete(result: unknown): Promise<void> {
    const operations = this.#operations;
    if (operations.replay.isStopped) return;
    operations.reportUnfinished();
    const content =
      result === undefined ? undefined : toIncoming(result as Content, "What run returned");
    const artifact = content && operations.artifacts.open("result", {});
    let parts = content && artifact?.prepare(content, operations.patience);

    if (parts instanceof Promise || operations.storing.size > 0) {
      // The run is over, so no wait that it left behind may park the task while its files are stored.
      operations.freeze(ENDED);
      const held = new Promise<void>((resolve) => operations.whenHeld(resolve));
      [parts] = await Promise.all([parts, held, ...operations.storing]);
    }
    const events = artifact && [artifact.chunk(parts as Part[], true)];
    this.finish({ state: "TASK_STATE_COMPLETED" }, { events }, () => artifact?.log());
  }

  /** The total is told as it grows, so that a task which is cancelled still shows what it cost. */
  #account(checkpoints: readonly Checkpoint[]): void {
    this.#isUsageUntold = this.#spending.add(checkpoints) || this.#isUsageUntold;
    if (!this.#isUsageUntold || this.#operations.replay.isStopped) return;

    const { total, budget, remaining = 0 } = this.#spending;
    if (remaining < 0) {
      const reason = `The task has cost ${total?.cost ?? 0}, which is over its budget of ${budget}`;
      this.finish({ state: "TASK_STATE_FAILED", reason, metadata: { [LIMIT_KEY]: "budget" } });
    } else if (!this.#operations.waits.isAsking && !this.#operations.waits.parking) {
      this.#isUsageUntold = false;
      this.#lease.append({ events: [usageEvent(this.#lease.task, this.#core.clock.now(), total)] });
    }
  }
}
