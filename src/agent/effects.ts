import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Metadata, Part } from "../protocol/types.ts";
import type { Ending } from "../tasks/events.ts";
import type { Incoming } from "../tasks/files/files.ts";
import type { StepSettings } from "./options.ts";
import type { Chore } from "./script.ts";
import type { ArtifactOptions, Step } from "./task.ts";

export interface Question {
  operation: "ask" | "authorize";
  name: string;
  prompt: Part[];
  timeout: number;
  schema?: StandardSchemaV1;
  /** To show in place of the schema's own, for an answer that someone else will check. */
  jsonSchema?: Metadata;
  escalate?: { to: string; after: number };
}

/** What a run does about an operation that has no recorded result: it gets one committed, or throws. */
export interface Effects {
  readonly signal: AbortSignal;
  /** The name of the step that the calling code is in, if it is in one. */
  enclosingStep(): string | undefined;

  step(name: string, fn: (step: Step) => unknown, settings: StepSettings): void;
  sleep(name: string, duration: number): void;
  ask(question: Question): void;
  artifact(name: string, parts: Incoming[], options: ArtifactOptions): void;
  conversation(name: string): void;
  chore(name: string, work: (chore: Chore) => Promise<unknown>): void;
  /** Another task will commit the result. */
  expect(name: string): void;
  withdraw(question: string): void;
  progress(text: string): Promise<void>;
  misused(error: Error): void;
  end(ending: Ending): void;
}
