import { type Lineage, lineageOf } from "../protocol/lineage.ts";
import type { Message, Metadata } from "../protocol/types.ts";
import type { NewTask } from "../store/rows.ts";
import type { Checkpoint, Settlement } from "../tasks/checkpoints.ts";
import type { Ending } from "../tasks/events.ts";
import type { Patience } from "../tasks/patience.ts";
import type { Stage } from "./context.ts";
import type { Delegated, DelegateOptions } from "./delegation.ts";
import type { Question } from "./effects.ts";
import { StepError } from "./errors.ts";
import type { FileReader } from "./input.ts";

/** Carries out `task.delegate`. It is replayed like an agent's code, and keeps the same rules. */
export type Delegate = (
  script: Script,
  name: string,
  options: DelegateOptions,
) => Promise<Delegated>;

/** What a piece of the runtime's own work may know of the run that it is part of. */
export interface Chore {
  patience: Patience;
  /** Undefined if the task has no budget. */
  remainingBudget: number | undefined;
}

/** The recorded operations that the runtime's own durable programs are made of. */
export class Script {
  readonly task: NewTask;
  readonly lineage: Lineage;
  /** The first message, as the log holds it. */
  readonly message: Message;
  readonly requestMetadata: Metadata | undefined;
  /** What earlier runs recorded, and what was stored with the message. */
  readonly checkpoints: readonly Checkpoint[];
  readonly reader: FileReader;
  readonly #stage: Stage;

  constructor(stage: Stage, requestMetadata: Metadata | undefined) {
    this.task = stage.task;
    this.message = stage.past.input;
    this.requestMetadata = requestMetadata;
    this.lineage = lineageOf(this.message);
    this.checkpoints = stage.past.checkpoints;
    this.reader = stage.reader;
    this.#stage = stage;
  }

  /** Claims an author's name, so that using it twice is the usual error. */
  claim(name: string): void {
    this.#stage.replay.claim("delegate", name);
  }

  /** Like a step with no result. `work` may be cut short and run again. */
  async once(name: string, work: (chore: Chore) => Promise<unknown>): Promise<void> {
    const { replay, effects } = this.#stage;
    const settlement = await replay.request("delegate", name, () => effects.chore(name, work));
    if (settlement.kind === "error") throw new StepError(name, settlement.error);
  }

  sleep(name: string, duration: number): Promise<Settlement> {
    const { replay, effects } = this.#stage;
    return replay.request("sleep", name, () => effects.sleep(name, duration));
  }

  /** What another task signals under this name. The task may be parked meanwhile. */
  async signal(name: string): Promise<string> {
    const { replay, effects } = this.#stage;
    const settlement = await replay.request("delegate", name, () => effects.expect(name));
    return (settlement as Settlement & { kind: "value" }).value as string;
  }

  ask(question: Question): Promise<Settlement> {
    const { replay, effects } = this.#stage;
    return replay.request(question.operation, question.name, () => effects.ask(question));
  }

  /** Ends the whole task. */
  end(ending: Ending): Promise<never> {
    this.#stage.effects.end(ending);
    return new Promise(() => {});
  }

  /** Takes back a question that has not been answered. It then settles as expired. */
  withdraw(name: string): void {
    this.#stage.effects.withdraw(name);
  }
}
