import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Part } from "../protocol/types.ts";
import type { Ending } from "../tasks/events.ts";
import type { Incoming } from "../tasks/files/files.ts";
import type { StepSettings } from "./options.ts";
import type { ArtifactOptions, Step } from "./task.ts";

export interface Question {
  operation: "ask" | "authorize";
  name: string;
  prompt: Part[];
  timeout: number;
  schema?: StandardSchemaV1;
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
  progress(text: string): Promise<void>;
  end(ending: Ending): void;
}
