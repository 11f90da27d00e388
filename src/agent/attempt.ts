import { requiredId } from "../protocol/spelling.ts";
import type { Part } from "../protocol/types.ts";
import { addUsage, type Usage } from "../protocol/usage.ts";
import type { Clock } from "../tasks/clock.ts";
import type { DraftEvent } from "../tasks/events.ts";
import type { Incoming } from "../tasks/files/files.ts";
import { stopped } from "../tasks/lease.ts";
import type { Patience } from "../tasks/patience.ts";
import { LazyAbort, withSignal } from "./abort.ts";
import type { Artifacts, OpenArtifact } from "./artifacts.ts";
import { isStream, toIncoming } from "./content.ts";
import { artifactOptions, check, usageCounts } from "./options.ts";
import type { ArtifactOptions, ArtifactWriter, Step } from "./task.ts";

/** How a step reaches its task's log. A promise means: pause until it resolves. */
export interface StepOutput {
  clock: Clock;
  artifacts: Artifacts;
  append(event: DraftEvent): Promise<void> | undefined;
  progress(text: string): Promise<void> | undefined;
}

const BUFFERED: Promise<void> = Promise.resolve();

/** One try of a step. Once it is over, nothing that its code still does reaches the task. */
export class Attempt {
  readonly name: string;
  readonly opened: OpenArtifact[] = [];
  /** What the step's function is given. */
  readonly step: Step;
  usage: Usage | undefined;
  readonly #output: StepOutput;
  readonly #abort: LazyAbort = new LazyAbort();
  readonly #writers: Map<string, ArtifactWriter> = new Map();
  readonly #patience: Patience;
  #storing: Promise<void> | undefined;
  #isOver: boolean = false;

  constructor(taskId: string, name: string, attempt: number, output: StepOutput) {
    this.name = name;
    this.#output = output;

    const abort = this.#abort;
    this.#patience = { clock: output.clock, stopped: () => abort.reason };
    this.step = withSignal<Omit<Step, "signal">>(abort, {
      key: `${taskId}:${encodeURIComponent(name)}`,
      attempt,
      progress: (text) => (this.#isOver ? BUFFERED : (output.progress(String(text)) ?? BUFFERED)),
      usage: (counts) => {
        this.usage = addUsage(this.usage, check(usageCounts, counts, "step.usage"));
      },
      artifact: (artifactName, options = {}) => this.#artifact(artifactName, options),
    });
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** Calls the step's function, and waits for any file that it left being stored. */
  async run(fn: (step: Step) => unknown): Promise<unknown> {
    const result = await fn(this.step);
    while (this.#storing) await this.#storing;
    return result;
  }

  /** With a reason, its code is told to stop. */
  finish(reason?: Error): void {
    this.#isOver = true;
    if (reason) this.#abort.abort(reason);
  }

  #artifact(name: string, options: ArtifactOptions): ArtifactWriter {
    if (this.#isOver) return { append: () => this.#refuse() };
    const known = this.#writers.get(name);
    if (known) return known;

    check(requiredId, name, "the name of a step.artifact");
    const call = `step.artifact("${name}")`;
    const artifact = this.#output.artifacts.open(name, check(artifactOptions, options, call));
    this.opened.push(artifact);

    const what = `A chunk of ${call}`;
    const writer: ArtifactWriter = {
      append: (chunk) => {
        if (this.#isOver) return this.#refuse();
        // Model APIs end their streams with a delta that has no text.
        if (chunk === null || chunk === undefined) return BUFFERED;
        return this.#append(
          artifact,
          isStream(chunk) ? [{ bytes: chunk }] : toIncoming(chunk, what),
        );
      },
    };
    this.#writers.set(name, writer);
    return writer;
  }

  /** Chunks keep their order: one that follows a large file waits until that is stored. */
  #append(artifact: OpenArtifact, content: Incoming[]): Promise<void> {
    const emit = (parts: Part[]): Promise<void> =>
      this.#isOver ? this.#refuse() : (this.#output.append(artifact.chunk(parts)) ?? BUFFERED);

    const earlier = this.#storing;
    const prepared =
      earlier?.then(() => artifact.prepare(content, this.#patience)) ??
      artifact.prepare(content, this.#patience);
    if (Array.isArray(prepared)) return emit(prepared);

    // If it fails it stays, and fails the step: the artifact must not be sealed with a hole in it.
    const storing: Promise<void> = prepared.then(emit).then(() => {
      if (this.#storing === storing) this.#storing = undefined;
    });
    storing.catch(() => {});
    this.#storing = storing;
    return storing;
  }

  /** Rejects, so that a loop which ignores its signal unwinds; on a later tick, so that it cannot spin. */
  #refuse(): Promise<void> {
    const reason =
      this.#abort.reason ??
      stopped("ARTIFACT_SEALED", `The step "${this.name}" has ended, and its artifacts with it`);
    const refusal = new Promise<void>((_, reject) => setImmediate(reject, reason));
    refusal.catch(() => {});
    return refusal;
  }
}
