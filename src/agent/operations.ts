import type { LonghaulError } from "../protocol/errors.ts";
import type { Message, Part } from "../protocol/types.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import { readConversation } from "../tasks/conversation.ts";
import type { Core } from "../tasks/core.ts";
import { type Ending, progressEvent } from "../tasks/events.ts";
import type { Incoming } from "../tasks/files/files.ts";
import type { Past } from "../tasks/handler.ts";
import type { Lease } from "../tasks/lease.ts";
import { exceeds, nameLimit } from "../tasks/limits.ts";
import { type Patience, patiently } from "../tasks/patience.ts";
import type { Spending } from "../tasks/spending.ts";
import { about, startSpan } from "../tasks/tracing.ts";
import type { Change } from "../tasks/write-buffer.ts";
import { LazyAbort } from "./abort.ts";
import { Artifacts } from "./artifacts.ts";
import { Keyring } from "./credential.ts";
import type { Effects, Question } from "./effects.ts";
import { AgentError, recordError } from "./errors.ts";
import { notification, type Queues, requireQueue } from "./escalation.ts";
import type { StepSettings } from "./options.ts";
import { Questions } from "./questions.ts";
import { Replay } from "./replay.ts";
import type { Chore } from "./script.ts";
import { type StepCall, Steps } from "./steps.ts";
import type { ArtifactOptions, Step } from "./task.ts";
import { Waits } from "./waits.ts";

/** How an operation ends its task. */
export interface Ender {
  finish(ending: Ending): void;
  fail(thrown: unknown): void;
}

export interface OperationHost {
  core: Core;
  lease: Lease;
  past: Past;
  queues: Queues;
  spending: Spending;
  ender: Ender;
}

/** Carries out the operations of one run that have no recorded result, each while the lease is held. */
export class Operations implements Effects {
  readonly replay: Replay;
  readonly waits: Waits;
  readonly artifacts: Artifacts;
  readonly keyring: Keyring = new Keyring();
  readonly patience: Patience;
  /** Large files that are on their way into the store. */
  readonly storing: Set<Promise<unknown>> = new Set();
  readonly #host: OperationHost;
  readonly #core: Core;
  readonly #lease: Lease;
  readonly #steps: Steps;
  readonly #abort: LazyAbort = new LazyAbort();

  constructor(host: OperationHost) {
    const { core, lease, past, queues, spending } = host;
    this.#host = host;
    this.#core = core;
    this.#lease = lease;
    this.patience = { clock: core.clock, stopped: () => this.#abort.reason };
    this.replay = new Replay(past.checkpoints, () => this.waits.review());
    const questions = new Questions(lease.task, spending, (question, expiresAt) => {
      const call = notification(queues, lease.task, question, expiresAt);
      this.replay.request("step", call.name, () => this.#begin(call));
    });
    this.waits = new Waits(core.clock, lease, this.replay, questions);
    this.waits.note(past.checkpoints);
    this.artifacts = new Artifacts(core, lease.task, past.checkpoints);
    this.#steps = new Steps({
      core,
      lease,
      at: (time, start) => this.#at(time, start),
      keyring: this.keyring,
      output: {
        clock: core.clock,
        artifacts: this.artifacts,
        append: (event) => lease.append({ events: [event] }),
        progress: (text) => this.#report(text),
      },
    });
  }

  get isAborted(): boolean {
    return this.#abort.reason !== undefined;
  }

  /** What the run is waiting for will end by itself. */
  get hasOwnLimit(): boolean {
    return this.#steps.isBounded || this.waits.isBlocked;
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
    const fn = (): Promise<string> => patiently(read, this.patience).then(JSON.stringify);
    this.#begin({ operation: "conversation", name, fn });
  }

  chore(name: string, work: (chore: Chore) => Promise<unknown>): void {
    const fn = async (): Promise<void> => {
      await work({ patience: this.patience, remainingBudget: this.#host.spending.remaining });
    };
    this.#begin({ operation: "delegate", name, fn });
  }

  expect(name: string): void {
    this.waits.expect(name);
  }

  withdraw(question: string): void {
    this.waits.withdraw(question);
  }

  sleep(name: string, duration: number): void {
    this.#holding(() => {
      const recorded = this.replay.delayOf(name);
      const until = recorded?.until ?? this.#core.clock.now() + duration;
      if (!recorded) this.#record({ kind: "timer", name, until });
      this.waits.at(until, () => {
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
    if (escalate) requireQueue(this.#host.queues, escalate.to);
    const stored = files.areInline(prompt)
      ? prompt
      : files.absorb(this.#lease.task.id, prompt, this.patience);
    this.#whenStored(stored, (prompt) => {
      this.#refuseLarge(JSON.stringify(prompt), `The prompt of "${question.name}"`);
      this.#holding(() => this.waits.ask({ ...question, prompt }));
    });
  }

  artifact(name: string, content: Incoming[], options: ArtifactOptions): void {
    const checkpoint: Checkpoint = {
      kind: "value",
      operation: "artifact",
      name,
      artifacts: [name],
    };
    const artifact = this.artifacts.open(name, options);
    this.#whenStored(artifact.prepare(content, this.patience), (parts) => {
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
    const fields = { ...about(this.#lease.task), error: recordError(error, this.keyring) };
    this.#core.log.warn(fields, "the agent made a call that cannot work");
  }

  reportUnfinished(): void {
    this.#steps.reportUnfinished();
  }

  end(ending: Ending): void {
    // A try that timed out has been written off, whatever it goes on to do.
    if (!this.#steps.isWrittenOff) this.#host.ender.finish(ending);
  }

  /** Nothing more of the agent's code is run or heard. */
  freeze(reason: LonghaulError): void {
    this.replay.stop();
    this.waits.stop();
    this.#steps.abort(reason);
  }

  /** Freezes the run, and tells its code to stop. */
  abort(reason: LonghaulError): void {
    this.freeze(reason);
    this.#abort.abort(reason);
  }

  /**
   * A task is parked once everything that it has begun is a wait. A branch that was awaiting
   * something else shows itself only by carrying on, and then the lease is taken back for it.
   */
  whenHeld(act: () => void): void {
    const pending = this.waits.parking ?? this.#lease.resume();
    if (pending) pending.then(() => this.whenHeld(act));
    else act();
  }

  /** At once, if there is no large file to store. One that the store refuses fails the task. */
  #whenStored(parts: Part[] | Promise<Part[]>, use: (parts: Part[]) => void): void {
    if (Array.isArray(parts)) return use(parts);
    const storing: Promise<unknown> = parts
      .then(use)
      .catch((error) => this.#host.ender.fail(error))
      .then(() => this.storing.delete(storing));
    this.storing.add(storing);
  }

  #begin(call: StepCall): void {
    this.#holding(() => {
      const delay = this.replay.delayOf(call.name);
      if (delay?.kind !== "retry") this.#steps.run(call, 1);
      else this.#at(delay.until, () => this.#steps.run(call, delay.attempt));
    });
  }

  #at(time: number, start: () => void): void {
    this.waits.at(time, () => this.#holding(start));
  }

  #record(checkpoint: Checkpoint, events?: Change["events"]): Promise<boolean> {
    return this.#lease.write({ checkpoints: [checkpoint], events, progressed: true });
  }

  /** While a question is shown, a status would hide it, so progress is dropped. */
  #report(text: string, checkpoints?: Checkpoint[]): Promise<void> | undefined {
    this.#refuseLarge(text, "A progress message");
    const event = progressEvent(this.#lease.task, this.#core.clock.now(), this.keyring.mask(text));
    return this.#lease.append({ events: this.waits.isAsking ? [] : [event], checkpoints });
  }

  #refuseLarge(text: string, what: string): void {
    const { limits } = this.#core;
    if (!exceeds(text, limits.eventBytes)) return;
    const problem = `${what} is over ${nameLimit(limits, "eventBytes")}`;
    throw new AgentError("EVENT_TOO_LARGE", problem, "Publish large content as an artifact");
  }

  #holding(act: () => void): void {
    this.whenHeld(() => this.#abort.reason ?? act());
  }
}
