import { AsyncLocalStorage } from "node:async_hooks";
import { context, ROOT_CONTEXT, type Span, SpanStatusCode, trace } from "@opentelemetry/api";
import { describeDuration } from "../protocol/duration.ts";
import { LonghaulError } from "../protocol/errors.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import { type Lease, stopped } from "../tasks/lease.ts";
import { exceeds, nameLimit } from "../tasks/limits.ts";
import { about, startSpan, usageAttributes } from "../tasks/tracing.ts";
import { Attempt, type StepOutput } from "./attempt.ts";
import type { Keyring } from "./credential.ts";
import { AgentError, recordError, STEP_TIMEOUT } from "./errors.ts";
import type { Retry, StepSettings } from "./options.ts";
import { store } from "./stored-value.ts";
import type { Step } from "./task.ts";

const DEFAULT_MAX_DELAY_MS: number = 60_000;

/**
 * What a try's code carries in its async context. A socket or a timer that it opens keeps this for
 * good, so nothing here may lead back to the run.
 */
interface Mark {
  readonly owner: symbol;
  readonly name: string;
  state: "running" | "over" | "timed out";
}

/** The only way to tell code inside a step from a branch that runs beside it. One for the process. */
const enclosing: AsyncLocalStorage<Mark> = new AsyncLocalStorage();

/** Stops whatever a try that threw has left running. */
const FAILED: LonghaulError = stopped("STEP_FAILED", "The step has failed");

export interface StepCall extends StepSettings {
  operation: "step" | "conversation" | "delegate";
  name: string;
  fn: (step: Step) => unknown;
}

export interface StepHost {
  core: Core;
  lease: Lease;
  /** Calls `start` at that time, once the lease is sure to be held. */
  at(time: number, start: () => void): void;
  keyring: Keyring;
  output: StepOutput;
}

/** Runs one task's steps, and commits how each try ends. */
export class Steps {
  readonly #host: StepHost;
  readonly #running: Map<Attempt, { mark: Mark; span?: Span; cancelTimeout?: () => void }> =
    new Map();
  readonly #self: symbol = Symbol();

  constructor(host: StepHost) {
    this.#host = host;
  }

  /** A step is running that its own timeout will end. */
  get isBounded(): boolean {
    return [...this.#running.values()].some(({ cancelTimeout }) => cancelTimeout);
  }

  /** A race leaves its loser running, but so does a `forEach` whose steps nothing awaits. */
  reportUnfinished(): void {
    const { core, lease } = this.#host;
    for (const { name } of this.#running.keys()) {
      core.log.warn(
        { ...about(lease.task), step: name },
        "run returned before this step had finished, so it is aborted",
      );
    }
  }

  enclosing(): string | undefined {
    const mark = enclosing.getStore();
    return mark?.owner === this.#self && mark.state !== "over" ? mark.name : undefined;
  }

  /** The calling code belongs to a try that timed out. */
  get isWrittenOff(): boolean {
    const mark = enclosing.getStore();
    return mark?.owner === this.#self && mark.state === "timed out";
  }

  run(call: StepCall, number: number): void {
    const { core, lease, output } = this.#host;
    const { name, timeout } = call;
    const attempt = new Attempt(lease.task.id, name, number, output);
    const mark: Mark = { owner: this.#self, name, state: "running" };

    const expire = (): void => {
      const message = `The step "${name}" timed out after ${describeDuration(timeout as number)}`;
      const error = Object.assign(new LonghaulError(STEP_TIMEOUT, message), {
        name: "TimeoutError",
      });
      mark.state = "timed out";
      this.#finish(attempt, error);
      this.#recordFailure(call, attempt, error);
    };
    const cancelTimeout = timeout === undefined ? undefined : core.clock.after(timeout, expire);
    const span =
      call.operation === "step"
        ? startSpan(lease.task, `step ${name}`, { "longhaul.step.attempt": number })
        : undefined;
    this.#running.set(attempt, { mark, span, cancelTimeout });

    // The step's span is the active one, so the spans of what it calls fall under it.
    const traced = span ? trace.setSpan(ROOT_CONTEXT, span) : ROOT_CONTEXT;
    enclosing
      .run(mark, () => context.with(traced, () => attempt.run(call.fn)))
      .then(
        (result) => this.#finish(attempt) && this.#recordResult(call, attempt, result),
        (error) => this.#finish(attempt, FAILED) && this.#recordFailure(call, attempt, error),
      );
  }

  /** Nothing is recorded, so each step runs again, as the same try, wherever the task resumes. */
  abort(reason: Error): void {
    for (const attempt of this.#running.keys()) this.#finish(attempt, reason);
  }

  /** False if the try was over already. */
  #finish(attempt: Attempt, reason?: Error): boolean {
    if (attempt.isOver) return false;
    const { mark, span, cancelTimeout } = this.#running.get(attempt) ?? {};
    if (mark?.state === "running") mark.state = "over";
    cancelTimeout?.();
    // The reason is ours, so it holds nothing of what the step was working on.
    if (reason) span?.setStatus({ code: SpanStatusCode.ERROR, message: reason.message });
    span?.setAttributes(usageAttributes(attempt.usage)).end();
    this.#running.delete(attempt);
    attempt.finish(reason);
    return true;
  }

  #recordResult(call: StepCall, attempt: Attempt, result: unknown): void {
    const { operation, name } = call;
    const { opened, usage } = attempt;
    try {
      const value = this.#stored(name, result);
      const artifacts = opened.length > 0 ? opened.map((artifact) => artifact.name) : undefined;
      this.#host.lease
        .write({
          events: opened.map((artifact) => artifact.seal()),
          checkpoints: [{ kind: "value", operation, name, value, artifacts, usage }],
          progressed: true,
        })
        .then(() => {
          for (const artifact of opened) artifact.log();
        });
    } catch (error) {
      // The step did its work, and another try would return the same kind of thing.
      this.#recordFailure({ ...call, retry: undefined }, attempt, error);
    }
  }

  #stored(name: string, result: unknown): string | undefined {
    if (result === undefined) return undefined;
    const { limits } = this.#host.core;
    const what = `The result of the step "${name}"`;
    const value = store(result, what);
    if (!exceeds(value, limits.stepResultBytes)) return value;

    throw new AgentError(
      "RESULT_TOO_LARGE",
      `${what} is over ${nameLimit(limits, "stepResultBytes")}`,
      "Keep the content elsewhere and return a reference to it",
    );
  }

  #recordFailure(call: StepCall, attempt: Attempt, thrown: unknown): void {
    const { core, lease, at, keyring, output } = this.#host;
    const { operation, name } = call;
    const { usage, step } = attempt;
    for (const artifact of attempt.opened) output.artifacts.abandon(artifact.name);

    const error = recordError(thrown, keyring);
    core.log.warn(
      { ...about(lease.task), step: name, attempt: step.attempt, error },
      "a step failed",
    );
    const delay = retryDelay(call.retry, step.attempt, thrown);
    const until = core.clock.now() + (delay ?? 0);
    const checkpoint: Checkpoint =
      delay === undefined
        ? { kind: "error", operation, name, error, usage }
        : { kind: "retry", name, until, attempt: step.attempt + 1, error, usage };

    lease.write({ checkpoints: [checkpoint], progressed: true }).then(() => {
      if (delay !== undefined) at(until, () => this.run(call, step.attempt + 1));
    });
  }
}

/** Undefined if the step is not to be tried again. */
function retryDelay(retry: Retry | undefined, attempt: number, error: unknown): number | undefined {
  if (!retry || attempt >= retry.attempts || error instanceof AgentError) return undefined;
  try {
    if (retry.when && !retry.when(error)) return undefined;
  } catch {
    // A test that chokes on this error has not recognised it as one to retry.
    return undefined;
  }

  const longest = retry.maxDelay ?? Math.max(retry.delay, DEFAULT_MAX_DELAY_MS);
  return Math.round(Math.min(retry.delay * retry.factor ** Math.min(attempt - 1, 64), longest));
}
