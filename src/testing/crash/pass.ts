import { inspect } from "node:util";
import type { Agent } from "../../agent/define.ts";
import type { Step, TaskContext } from "../../agent/task.ts";
import type { Operation } from "../../tasks/checkpoints.ts";
import { intercept, overhear } from "../interception.ts";
import type { Ambient, Skew, Surroundings } from "./ambient.ts";

/** Something that a pass asked of the runtime. */
export interface Call {
  /** Such as `task.step("fetch")`. */
  name: string;
  /** What it was given that a replay must give again. */
  content: string;
  result?: string;
  /** How many calls had been made when it got its result. */
  settledAt?: number;
}

/** What a pass needs of the run that it is part of. */
export interface Witness {
  ambient: Ambient;
  skew(stepsRun: number): Skew | undefined;
  beforeStep(): Promise<void>;
}

export const END: string = "the end of run";

/** One pass of `run` over one task, from the top: all that it did outside its steps. */
export class Pass implements Surroundings {
  readonly taskId: string;
  readonly contextId: string;
  /** The first message and its sender. */
  readonly input: string;
  readonly calls: Call[] = [];
  /** Those that have their results, in the order they got them. */
  readonly settled: Call[] = [];
  /** The steps whose functions were called. */
  readonly stepsRun: Set<string> = new Set();
  readonly reads: Set<string> = new Set();
  readonly writes: string[] = [];
  /** Then two tasks with one input may rightly differ. */
  hasReadIds: boolean = false;
  readonly #task: TaskContext;
  readonly #witness: Witness;

  constructor(task: TaskContext, witness: Witness) {
    this.taskId = task.id;
    this.contextId = task.contextId;
    this.input = show([task.caller, task.input.message.parts, task.input.metadata]);
    this.#task = task;
    this.#witness = witness;
  }

  get hasEnded(): boolean {
    return this.calls.at(-1)?.name === END;
  }

  get isOver(): boolean {
    return this.#task.signal.aborted || this.hasEnded;
  }

  get skew(): Skew | undefined {
    return this.#witness.skew(this.stepsRun.size);
  }

  read(source: string): void {
    this.reads.add(source);
  }

  wrote(request: string): void {
    this.writes.push(request);
  }

  async run(agent: Agent): Promise<unknown> {
    try {
      const result = await this.#witness.ambient.within(this, () => agent.run(this.#watched()));
      this.#note(END, `returned ${show(result)}`);
      return result;
    } catch (error) {
      this.#note(END, threw(error));
      throw error;
    }
  }

  #watched(): TaskContext {
    const task = this.#task;
    const { ambient, beforeStep } = this.#witness;
    const apart = <T>(code: () => T): T => ambient.within(undefined, code);

    const watched = intercept(task, (operation, [name, ...rest], proceed) => {
      const [first] = rest;
      const call = this.#note(`task.${operation}("${name}")`, contentOf(operation, first));
      if (operation === "step" && typeof first === "function") {
        rest[0] = (step: Step): Promise<unknown> =>
          apart(async () => {
            await beforeStep();
            step.signal.throwIfAborted();
            this.stepsRun.add(call.name);
            return first(step);
          });
      }

      const settle = (result: string): void => {
        Object.assign(call, { result, settledAt: this.calls.length });
        this.settled.push(call);
      };
      return overhear(
        apart(() => proceed(name, ...rest)),
        (value) => settle(show(operation === "step" ? value : gist(value))),
        (error) => settle(threw(error)),
      );
    });

    const ending = (method: "fail" | "reject") => (reason: string) => {
      // A step that ends the task runs again, and may then decide otherwise.
      if (ambient.current === this) this.#note(END, `called task.${method}(${show(reason)})`);
      return apart(() => task[method](reason));
    };
    const message = this.#watchIds(task.input.message, ["messageId", "taskId", "contextId"]);
    return this.#watchIds(
      {
        ...watched,
        input: { ...task.input, message },
        progress: (text: string) => apart(() => task.progress(text)),
        fail: ending("fail"),
        reject: ending("reject"),
      },
      ["id", "contextId"],
    );
  }

  /** A copy that notes when one of its ids is read. */
  #watchIds<T extends object>(owner: T, keys: readonly (keyof T)[]): T {
    const copy = { ...owner };
    for (const key of keys) {
      const get = (): unknown => {
        this.hasReadIds = true;
        return owner[key];
      };
      Object.defineProperty(copy, key, { get });
    }
    return copy;
  }

  #note(name: string, content: string): Call {
    const call = { name, content };
    if (!this.isOver) this.calls.push(call);
    return call;
  }
}

export function furthest(passes: readonly Pass[]): Pass {
  const reach = ({ calls, settled }: Pass): number => calls.length + settled.length;
  return passes.reduce((best, pass) => (reach(pass) >= reach(best) ? pass : best));
}

export function hasCall({ calls }: Pass, call: Call | undefined): boolean {
  return calls.some(({ name }) => name === call?.name);
}

/** A value as text to compare and to print. A link differs in each run, so a file counts by its hash. */
export function show(value: unknown): string {
  const whole = { depth: null, maxArrayLength: 100_000, maxStringLength: null };
  return inspect(value, { ...whole, breakLength: Infinity, compact: true, sorted: true }).replace(
    /(http:\/\/[\w-]+\.invalid\/)[^\s?'"]*\?[^\s'"]*/g,
    "$1…",
  );
}

function threw(error: unknown): string {
  return `threw ${error instanceof Error ? `${error.name}: ${error.message}` : show(error)}`;
}

/** Lengths of time are left out: the first is recorded, so "until noon" may be worked out anew. */
function contentOf(operation: Operation, given: unknown): string {
  if (operation === "step" || operation === "sleep" || operation === "conversation") return "";
  const { to, message } = Object(given);
  return `was given ${show(operation === "delegate" ? { to, message } : given)}`;
}

/** An answer, a delegate's result or a conversation, without its ids and times. */
function gist(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(gist);
  const { text, data, files } = Object(value);
  return { text, data, files };
}
