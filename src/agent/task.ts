/** What an agent's `run` is given. */

import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Duration } from "../protocol/duration.ts";
import type { Metadata, Part } from "../protocol/types.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Answerer } from "../tasks/answers.ts";
import type { Caller } from "../tasks/caller.ts";
import type { Content } from "./content.ts";
import type { Authorization } from "./credential.ts";
import type { Delegated, DelegateOptions } from "./delegation.ts";
import type { Input, Turn } from "./input.ts";

/**
 * One task, from its agent's side. After a crash or a wait, `run` starts again from the top and
 * each operation that has finished gives its recorded result. So give each operation its own
 * name, and do everything that touches the world, or could differ between runs, inside a step.
 */
export interface TaskContext {
  readonly id: string;
  readonly contextId: string;
  /** As they were when they sent the first message, scopes and all, on every run. */
  readonly caller: Caller;
  /** The URIs of the agent's extensions that the first message activated. */
  readonly extensions: readonly string[];
  /** The first message. */
  readonly input: Input;
  /** Aborted when the task ends or must stop while this run has it. Parking does not abort it. */
  readonly signal: AbortSignal;

  /**
   * Runs `fn` and records its result, or its error, which is then thrown as a `StepError`.
   *
   * @example
   * const page = await task.step("fetch", (step) => download(url, step.signal), { retry: 3 });
   */
  step<T>(name: string, fn: (step: Step) => T | PromiseLike<T>, options?: StepOptions): Promise<T>;

  /**
   * Publishes a whole artifact, once.
   *
   * @example
   * await task.artifact("totals", { orders: 12 });
   */
  artifact(name: string, content: Content, options?: ArtifactOptions): Promise<void>;

  /** Tells the caller how the work goes. Replay does not send it again. */
  progress(text: string): Promise<void>;

  /**
   * Parks the task in INPUT_REQUIRED until the caller answers. With a schema, an answer that
   * fails it is refused and the question stays open; `data` is what the schema parsed.
   *
   * @example
   * const { data } = await task.ask("size", "Which size?", { schema: z.enum(["S", "M", "L"]) });
   */
  ask<Schema extends StandardSchemaV1>(
    name: string,
    prompt: Content,
    options?: AskOptions<Schema>,
  ): Promise<Answer<StandardSchemaV1.InferOutput<Schema>>>;

  /**
   * Parks the task in AUTH_REQUIRED until its owner supplies a credential or answers in words.
   *
   * @example
   * const { credential } = await task.authorize("crm", "Sign in to the CRM");
   * if (!credential) return task.reject("Not authorized");
   */
  authorize(name: string, prompt: Content, options?: WaitOptions): Promise<Authorization>;

  /** A timer that survives restarts. The task is parked while it waits. */
  sleep(name: string, duration: Duration): Promise<void>;

  /** This caller's messages and results so far in this context, oldest first. */
  conversation(name: string): Promise<Turn[]>;

  /**
   * Hands work to other A2A agents, and parks the task until one of them has done it. Their
   * questions are asked of this task's caller. Throws `DelegationError` if none does the work.
   *
   * @example
   * const found = await task.delegate("find", { to: [primary, backup], message: task.input.text });
   */
  delegate(name: string, options: DelegateOptions): Promise<Delegated>;

  /** Ends the task as REJECTED: it is not for this agent. The caller is shown the reason. */
  reject(reason: string): never;

  /** Ends the task as FAILED: the agent tried and broke. The caller is shown the reason. */
  fail(reason: string): never;
}

export interface Answer<Data = unknown> extends Input<Data> {
  /** Who answered, if not the task's own caller: an operator, or someone whom the policy let in. */
  answeredBy?: Answerer;
}

export interface Step {
  /** Aborted when the step times out, the task ends, or this process must stop running it. */
  readonly signal: AbortSignal;
  /** The same for every try of this step. Give it to services that take an idempotency key. */
  readonly key: string;
  /** 1, then one more for each retry. A crash uses up none. */
  readonly attempt: number;

  progress(text: string): Promise<void>;

  /** Adds to the task's totals: `step.usage({ inputTokens: 120, cost: 0.002 })`. */
  usage(counts: Partial<Usage>): void;

  /** An artifact to stream into. It is sealed when the step returns, and begun again if it reruns. */
  artifact(name: string, options?: ArtifactOptions): ArtifactWriter;
}

export interface ArtifactWriter {
  /**
   * Resolves once the chunk is buffered, which takes longer if the log is behind. A stream of
   * bytes becomes one file part, of any size, and is never held whole in memory.
   */
  append(
    chunk: string | Uint8Array | AsyncIterable<Uint8Array> | Part | Part[] | null | undefined,
  ): Promise<void>;
}

export interface ArtifactOptions {
  description?: string;
  /** For the parts that do not have their own. */
  mediaType?: string;
  /** For the parts that do not have their own. */
  filename?: string;
  metadata?: Metadata;
}

export interface StepOptions {
  /** How many more times to try if the step throws, or a policy. None unless asked. */
  retry?: number | RetryPolicy;
  /** For each try. */
  timeout?: Duration;
}

export interface RetryPolicy {
  /** Tries in all, counting the first. Default 3. */
  attempts?: number;
  /** Before the second try. Default 1 s. */
  delay?: Duration;
  /** What each further delay is multiplied by. Default 2. */
  factor?: number;
  /** Default 1 min, or `delay` if that is longer. */
  maxDelay?: Duration;
  /** Whether this error is worth another try. By default, any is. */
  when?: (error: unknown) => boolean;
}

export interface WaitOptions {
  /** After this long with no answer, `WaitTimeoutError` is thrown. */
  timeout?: Duration;
}

export interface AskOptions<Schema extends StandardSchemaV1> extends WaitOptions {
  schema?: Schema;
  /** If it is still open after this long, one of the server's `queues` is told of it. */
  escalate?: { to: string; after: Duration };
}
