import { describeDuration } from "../protocol/duration.ts";
import type { LonghaulError } from "../protocol/errors.ts";
import { LIMIT_KEY, lineageOf } from "../protocol/lineage.ts";
import { isIncomplete } from "../protocol/reducer.ts";
import type { Message, Part } from "../protocol/types.ts";
import type { Checkpoint, RecordedError } from "../tasks/checkpoints.ts";
import { readConversation } from "../tasks/conversation.ts";
import type { Core } from "../tasks/core.ts";
import {
  artifactEvent,
  type Ending,
  endEvent,
  progressEvent,
  usageEvent,
} from "../tasks/events.ts";
import type { Incoming } from "../tasks/files/files.ts";
import type { Past } from "../tasks/handler.ts";
import { type Lease, stopped, type Tenant } from "../tasks/lease.ts";
import { exceeds, nameLimit } from "../tasks/limits.ts";
import { type Patience, patiently } from "../tasks/patience.ts";
import { Spending } from "../tasks/spending.ts";
import { about, startSpan } from "../tasks/tracing.ts";
import type { Change } from "../tasks/write-buffer.ts";
import { LazyAbort } from "./abort.ts";
import { Artifacts } from "./artifacts.ts";
import { type Content, toIncoming } from "./content.ts";
import { createTaskContext } from "./context.ts";
import { Keyring } from "./credential.ts";
import type { AgentSettings } from "./define.ts";
import type { Effects, Question } from "./effects.ts";
import { AgentError, recordError } from "./errors.ts";
import { notification, type Queues, requireQueue } from "./escalation.ts";
import { failureOf } from "./failure.ts";
import { fileReader } from "./input.ts";
import type { StepSettings } from "./options.ts";
import { Questions } from "./questions.ts";
import { Replay } from "./replay.ts";
import type { Chore, Delegate } from "./script.ts";
import { StallWatch } from "./stall.ts";
import { type StepCall, Steps } from "./steps.ts";
import type { ArtifactOptions, Step } from "./task.ts";
import { Waits } from "./waits.ts";

/** Shared, because building an error for every task that ends is costly. */
const ENDED: LonghaulError = stopped("TASK_ENDED", "The task has ended");

/** An agent, with what its server provides for it. */
export interface Hosted {
  agent: AgentSettings;
  delegate: Delegate;
  queues: Queues;
}

/** One pass of an agent's `run` over one task, from taking the lease to giving it up. */
export class Run implements Tenant, Effects {
  readonly #core: Core;
  readonly #hosted: Hosted;
  readonly #lease: Lease;
  readonly #replay: Replay;
  readonly #waits: Waits;
  readonly #steps: Steps;
  readonly #artifacts: Artifacts;
  readonly #stall: StallWatch;
  readonly #keyring: Keyring = new Keyring();
  readonly #abort: LazyAbort = new LazyAbort();
  readonly #patience: Patience;
  readonly #storing: Set<Promise<unknown>> = new Set();
  readonly #spending: Spending;
  #isUsageUntold: boolean = false;

  constructor(core: Core, hosted: Hosted, lease: Lease, past: Past) {
    const { agent } = hosted;
    this.#core = core;
    this.#hosted = hosted;
    this.#lease = lease;
    this.#patience = { clock: core.clock, stopped: () => this.#abort.reason };
    this.#replay = new Replay(past.checkpoints, () => this.#waits.review());
    this.#spending = new Spending([agent.budget, lineageOf(past.input).budget]);
    const questions = new Questions(lease.task, this.#spending, (question, expiresAt) => {
      const call = notification(hosted.queues, lease.task, question, expiresAt);
      this.#replay.request("step", call.name, () => this.#begin(call));
    });
    this.#waits = new Waits(core.clock, lease, this.#replay, questions);
    this.#waits.note(past.checkpoints);
    this.#artifacts = new Artifacts(core, lease.task, past.checkpoints);
    this.#steps = new Steps({
      core,
      lease,
      at: (time, start) => this.#at(time, start),
      keyring: this.#keyring,
      output: {
        clock: core.clock,
        artifacts: this.#artifacts,
        append: (event) => lease.append({ events: [event] }),
        progress: (text) => this.#report(text),
      },
    });
    this.#stall = new StallWatch(core.clock, {
      timeout: agent.stallTimeout,
      isExcused: () => this.#steps.isBounded || this.#waits.isBlocked || lease.isSaving,
      onStall: () => {
        const reason = `The task stalled: no progress for ${describeDuration(agent.stallTimeout)}`;
        this.#finish({ state: "TASK_STATE_FAILED", reason });
      },
    });
  }

  async start(past: Past): Promise<void> {
    const [lease, replay, keyring] = [this.#lease, this.#replay, this.#keyring];
    this.#stall.reset();
    lease.let(this);
    this.#account(past.checkpoints);
    const { agent, delegate } = this.#hosted;
    try {
      const reader = fileReader(this.#core.files, this.#patience);
      const task = createTaskContext({
        task: lease.task,
        past,
        replay,
        keyring,
        reader,
        delegate,
        effects: this,
      });
      await this.#complete(await agent.run(task));
    } catch (error) {
      this.#fail(error);
    }
  }

  committed(checkpoints: readonly Checkpoint[]): void {
    if (this.#lease.isHeld && !this.#replay.isStopped) this.#stall.reset();
    else this.#stall.stop();

    this.#account(checkpoints);
    this.#waits.note(checkpoints);
    this.#replay.add(checkpoints);
  }

  evicted(reason: LonghaulError): void {
    this.#freeze(reason);
    this.#stall.stop();
    this.#abort.abort(reason);
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  enclosingStep(): string | undefined {
    return this.#steps.enclosing();
  }

  step(name: string, fn: (step: Step) => unknown, settings: StepSettings): void {
    this.#begin({ operation: "step", name, fn, ...settings });
  }

  conversation(name: string): void {
    const read = (): Promise<Message[]> => readConversation(this.#core, this.#lease.task);
    const fn = (): Promise<string> => patiently(read, this.#patience).then(JSON.stringify);
    this.#begin({ operation: "conversation", name, fn });
  }

  chore(name: string, work: (chore: Chore) => Promise<unknown>): void {
    const fn = async (): Promise<void> => {
      await work({ patience: this.#patience, remainingBudget: this.#spending.remaining });
    };
    this.#begin({ operation: "delegate", name, fn });
  }

  expect(name: string): void {
    this.#waits.expect(name);
  }

  withdraw(question: string): void {
    this.#waits.withdraw(question);
  }

  sleep(name: string, duration: number): void {
    this.#holding(() => {
      const recorded = this.#replay.delayOf(name);
      const until = recorded?.until ?? this.#core.clock.now() + duration;
      if (!recorded) this.#record({ kind: "timer", name, until });
      this.#waits.at(until, () => {
        startSpan(
          this.#lease.task,
          `wait ${name}`,
          { "longhaul.wait": "sleep" },
          until - duration,
        ).end();
        this.#record({ kind: "value", operation: "sleep", name });
      });
    });
  }

  ask(question: Question): void {
    const { files } = this.#core;
    const { prompt, escalate } = question;
    if (escalate) requireQueue(this.#hosted.queues, escalate.to);
    const stored = files.areInline(prompt)
      ? prompt
      : files.absorb(this.#lease.task.id, prompt, this.#patience);
    this.#whenStored(stored, (prompt) => {
      this.#refuseLarge(JSON.stringify(prompt), `The prompt of "${question.name}"`);
      this.#holding(() => this.#waits.ask({ ...question, prompt }));
    });
  }

  artifact(name: string, content: Incoming[], options: ArtifactOptions): void {
    const checkpoint: Checkpoint = {
      kind: "value",
      operation: "artifact",
      name,
      artifacts: [name],
    };
    const artifact = this.#artifacts.open(name, options);
    this.#whenStored(artifact.prepare(content, this.#patience), (parts) => {
      const event = artifact.chunk(parts, true);
      this.#holding(() => this.#record(checkpoint, [event]).then(() => artifact.log()));
    });
  }

  progress(text: string): Promise<void> {
    this.#refuseLarge(text, "A progress message");
    return new Promise((resolve) => {
      this.#holding(() => resolve(this.#report(text, [{ kind: "progress" }])));
    });
  }

  misused(error: Error): void {
    this.#log("warn", "the agent made a call that cannot work", recordError(error, this.#keyring));
  }

  end(ending: Ending): void {
    // A try that timed out has been written off, whatever it goes on to do.
    if (!this.#steps.isWrittenOff) this.#finish(ending);
  }

  #finish(ending: Ending, change: Change = {}, onCommit?: () => void): void {
    if (this.#abort.reason) return;
    const { task } = this.#lease;
    const metadata = { usage: this.#spending.closing(this.#waits.expected), ...ending.metadata };
    const events = [
      ...(change.events ?? []),
      ...(ending.artifacts ?? []).map((artifact) =>
        artifactEvent(task, artifact, false, !isIncomplete(artifact)),
      ),
      endEvent(task, this.#core.clock.now(), Object.assign({}, ending, { metadata })),
    ];

    this.evicted(ENDED);
    this.#whenHeld(() => this.#lease.write(Object.assign({}, change, { events })).then(onCommit));
  }

  async #complete(result: unknown): Promise<void> {
    if (this.#replay.isStopped) return;
    const content =
      result === undefined ? undefined : toIncoming(result as Content, "What run returned");
    const artifact = content && this.#artifacts.open("result", {});
    let parts = content && artifact?.prepare(content, this.#patience);

    if (parts instanceof Promise || this.#storing.size > 0) {
      // The run is over, so no wait that it left behind may park the task while its files are stored.
      this.#freeze(ENDED);
      const held = new Promise<void>((resolve) => this.#whenHeld(resolve));
      [parts] = await Promise.all([parts, held, ...this.#storing]);
    }
    const events = artifact && [artifact.chunk(parts as Part[], true)];
    this.#finish({ state: "TASK_STATE_COMPLETED" }, { events }, () => artifact?.log());
  }

  /** Nothing more of the agent's code is run or heard. */
  #freeze(reason: LonghaulError): void {
    this.#replay.stop();
    this.#waits.stop();
    this.#steps.abort(reason);
  }

  /** At once, if there is no large file to store. One that the store refuses fails the task. */
  #whenStored(parts: Part[] | Promise<Part[]>, use: (parts: Part[]) => void): void {
    if (Array.isArray(parts)) return use(parts);
    const storing: Promise<unknown> = parts
      .then(use)
      .catch((error) => this.#fail(error))
      .then(() => this.#storing.delete(storing));
    this.#storing.add(storing);
  }

  #fail(thrown: unknown): void {
    if (this.#abort.reason) return;
    const error = recordError(thrown, this.#keyring);
    const { isInternal, ...ending } = failureOf(thrown, error.message);
    if (isInternal) this.#log("error", "the agent threw", error);
    this.#finish(ending, { checkpoints: [{ kind: "failure", error }] });
  }

  #log(level: "warn" | "error", message: string, error: RecordedError): void {
    this.#core.log[level]({ ...about(this.#lease.task), error }, message);
  }

  /** The total is told as it grows, so that a task which is cancelled still shows what it cost. */
  #account(checkpoints: readonly Checkpoint[]): void {
    this.#isUsageUntold = this.#spending.add(checkpoints) || this.#isUsageUntold;
    if (!this.#isUsageUntold || this.#replay.isStopped) return;

    const { total, budget, remaining = 0 } = this.#spending;
    if (remaining < 0) {
      const reason = `The task has cost ${total?.cost ?? 0}, which is over its budget of ${budget}`;
      this.#finish({ state: "TASK_STATE_FAILED", reason, metadata: { [LIMIT_KEY]: "budget" } });
    } else if (!this.#waits.isAsking && !this.#waits.parking) {
      this.#isUsageUntold = false;
      this.#lease.append({ events: [usageEvent(this.#lease.task, this.#core.clock.now(), total)] });
    }
  }

  #begin(call: StepCall): void {
    this.#holding(() => {
      const delay = this.#replay.delayOf(call.name);
      if (delay?.kind !== "retry") this.#steps.run(call, 1);
      else this.#at(delay.until, () => this.#steps.run(call, delay.attempt));
    });
  }

  #at(time: number, start: () => void): void {
    this.#waits.at(time, () => this.#holding(start));
  }

  #record(checkpoint: Checkpoint, events?: Change["events"]): Promise<boolean> {
    return this.#lease.write({ checkpoints: [checkpoint], events, progressed: true });
  }

  /** While a question is shown, a status would hide it, so progress is dropped. */
  #report(text: string, checkpoints?: Checkpoint[]): Promise<void> | undefined {
    this.#refuseLarge(text, "A progress message");
    const event = progressEvent(this.#lease.task, this.#core.clock.now(), this.#keyring.mask(text));
    return this.#lease.append({ events: this.#waits.isAsking ? [] : [event], checkpoints });
  }

  #refuseLarge(text: string, what: string): void {
    const { limits } = this.#core;
    if (!exceeds(text, limits.eventBytes)) return;
    const problem = `${what} is over ${nameLimit(limits, "eventBytes")}`;
    throw new AgentError("EVENT_TOO_LARGE", problem, "Publish large content as an artifact");
  }

  #holding(act: () => void): void {
    this.#whenHeld(() => this.#abort.reason ?? act());
  }

  /**
   * A task is parked once everything that it has begun is a wait. A branch that was awaiting
   * something else shows itself only by carrying on, and then the lease is taken back for it.
   */
  #whenHeld(act: () => void): void {
    const pending = this.#waits.parking ?? this.#lease.resume();
    if (pending) pending.then(() => this.#whenHeld(act));
    else act();
  }
}
