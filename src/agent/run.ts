import { describeDuration } from "../protocol/duration.ts";
import type { LonghaulError } from "../protocol/errors.ts";
import type { Message, Part } from "../protocol/types.ts";
import type { Checkpoint, Usage } from "../tasks/checkpoints.ts";
import { readConversation } from "../tasks/conversation.ts";
import type { Core } from "../tasks/core.ts";
import { type Ending, endEvent, progressEvent } from "../tasks/events.ts";
import type { Incoming } from "../tasks/files/files.ts";
import type { Past } from "../tasks/handler.ts";
import { type Lease, stopped, type Tenant } from "../tasks/lease.ts";
import { exceeds, nameLimit } from "../tasks/limits.ts";
import { type Patience, patiently } from "../tasks/patience.ts";
import type { Change } from "../tasks/write-buffer.ts";
import { LazyAbort } from "./abort.ts";
import { Artifacts } from "./artifacts.ts";
import { type Content, toIncoming } from "./content.ts";
import { createTaskContext } from "./context.ts";
import { Keyring } from "./credential.ts";
import type { AgentSettings } from "./define.ts";
import type { Effects, Question } from "./effects.ts";
import { AgentError, recordError, STEP_TIMEOUT, StepError, WaitTimeoutError } from "./errors.ts";
import { fileReader } from "./input.ts";
import type { StepSettings } from "./options.ts";
import { Replay } from "./replay.ts";
import { StallWatch } from "./stall.ts";
import { type StepCall, Steps } from "./steps.ts";
import type { ArtifactOptions, Step } from "./task.ts";
import { totalUsage } from "./usage.ts";
import { Waits } from "./waits.ts";

/** Shared, because building an error for every task that ends is costly. */
const ENDED: LonghaulError = stopped("TASK_ENDED", "The task has ended");

/** One pass of an agent's `run` over one task, from taking the lease to giving it up. */
export class Run implements Tenant, Effects {
  readonly #core: Core;
  readonly #agent: AgentSettings;
  readonly #lease: Lease;
  readonly #replay: Replay;
  readonly #waits: Waits;
  readonly #steps: Steps;
  readonly #artifacts: Artifacts;
  readonly #stall: StallWatch;
  readonly #keyring: Keyring = new Keyring();
  readonly #abort: LazyAbort = new LazyAbort();
  readonly #patience: Patience;
  #usage: Usage | undefined;

  constructor(core: Core, agent: AgentSettings, lease: Lease, past: Past) {
    this.#core = core;
    this.#agent = agent;
    this.#lease = lease;
    this.#patience = { clock: core.clock, stopped: () => this.#abort.reason };
    this.#replay = new Replay(past.checkpoints, () => this.#waits.review());
    this.#waits = new Waits(core.clock, lease, this.#replay);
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
      isExcused: () => this.#steps.isBounded || this.#waits.isBlocked,
      onStall: () => {
        const reason = `The task stalled: no progress for ${describeDuration(agent.stallTimeout)}`;
        this.end({ state: "TASK_STATE_FAILED", reason });
      },
    });
    this.#usage = totalUsage(undefined, past.checkpoints);
  }

  async start(past: Past): Promise<void> {
    const [lease, replay, keyring] = [this.#lease, this.#replay, this.#keyring];
    this.#stall.reset();
    lease.let(this);
    try {
      const reader = fileReader(this.#core.files, this.#patience);
      const task = createTaskContext({
        task: lease.task,
        past,
        replay,
        keyring,
        reader,
        effects: this,
      });
      this.#complete(await this.#agent.run(task));
    } catch (error) {
      this.#fail(error);
    }
  }

  committed(checkpoints: readonly Checkpoint[]): void {
    if (this.#lease.isHeld && !this.#replay.isStopped) this.#stall.reset();
    else this.#stall.stop();

    this.#usage = totalUsage(this.#usage, checkpoints);
    this.#waits.settled(checkpoints);
    this.#replay.add(checkpoints);
  }

  evicted(reason: LonghaulError): void {
    this.#replay.stop();
    this.#waits.stop();
    this.#stall.stop();
    this.#steps.abort(reason);
    this.#abort.abort(reason);
  }

  get signal(): AbortSignal {
    return this.#abort.signal;
  }

  enclosingStep(): string | undefined {
    return this.#steps.enclosing();
  }

  step(name: string, fn: (step: Step) => unknown, settings: StepSettings): void {
    this.#begin({ ...settings, operation: "step", name, fn });
  }

  conversation(name: string): void {
    const read = (): Promise<Message[]> => readConversation(this.#core, this.#lease.task);
    const fn = (): Promise<string> => patiently(read, this.#patience).then(JSON.stringify);
    this.#begin({ operation: "conversation", name, fn });
  }

  sleep(name: string, duration: number): void {
    this.#holding(() => {
      const recorded = this.#replay.delayOf(name);
      const until = recorded?.until ?? this.#core.clock.now() + duration;
      if (!recorded) this.#record({ kind: "timer", name, until });
      this.#waits.at(until, () => this.#record({ kind: "value", operation: "sleep", name }));
    });
  }

  ask(question: Question): void {
    const { files } = this.#core;
    const { prompt } = question;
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

  end(ending: Ending, change: Change = {}, onCommit?: () => void): void {
    if (this.#replay.isStopped) return;
    const { task } = this.#lease;
    const metadata = this.#usage && { usage: this.#usage };
    const events = [
      ...(change.events ?? []),
      endEvent(task, this.#core.clock.now(), { ...ending, metadata }),
    ];

    this.evicted(ENDED);
    this.#whenHeld(() => this.#lease.write({ ...change, events }).then(onCommit));
  }

  #complete(result: unknown): void {
    if (this.#replay.isStopped) return;
    const ending: Ending = { state: "TASK_STATE_COMPLETED" };
    if (result === undefined) return this.end(ending);

    const content = toIncoming(result as Content, "What run returned");
    const artifact = this.#artifacts.open("result", {});
    this.#whenStored(artifact.prepare(content, this.#patience), (parts) => {
      this.end(ending, { events: [artifact.chunk(parts, true)] }, () => artifact.log());
    });
  }

  /** At once, if there is no large file to store. One that the store refuses fails the task. */
  #whenStored(parts: Part[] | Promise<Part[]>, use: (parts: Part[]) => void): void {
    if (Array.isArray(parts)) use(parts);
    else parts.then(use).catch((error) => this.#fail(error));
  }

  #fail(thrown: unknown): void {
    if (this.#replay.isStopped) return;
    const error = recordError(thrown, this.#keyring);
    const isForCaller =
      thrown instanceof WaitTimeoutError ||
      (thrown instanceof StepError && thrown.code === STEP_TIMEOUT);
    if (!isForCaller) {
      const { id: taskId, contextId, agent } = this.#lease.task;
      this.#core.log.error({ taskId, contextId, agent, error }, "the agent threw");
    }

    const reason = isForCaller ? error.message : "The agent failed with an internal error";
    this.end({ state: "TASK_STATE_FAILED", reason }, { checkpoints: [{ kind: "failure", error }] });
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
    this.#whenHeld(() => this.#replay.isStopped || act());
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
