import { type Remark, TaskReducer } from "../protocol/reducer.ts";
import type {
  Part,
  Task,
  TaskArtifactUpdateEvent,
  TaskEvent,
  TaskStatus,
} from "../protocol/types.ts";

const MAX_RUN_LENGTH: number = 512;

/** The reducer, given each run of plain chunks of text as one chunk, which costs it far less. */
export class Fold {
  readonly #reducer: TaskReducer = new TaskReducer();
  /** The latest chunk of the run. Its first was applied, and drew no remark. */
  #last: TaskArtifactUpdateEvent | undefined;
  readonly #texts: string[] = [];

  get status(): TaskStatus {
    return this.#reducer.status;
  }

  apply(event: TaskEvent): Remark | undefined {
    const chunk =
      "artifactUpdate" in event && isPlain(event.artifactUpdate) ? event.artifactUpdate : undefined;
    if (chunk && this.#last && isAlike(chunk, this.#last) && this.#texts.length < MAX_RUN_LENGTH) {
      this.#texts.push(partOf(chunk).text as string);
      this.#last = chunk;
      return undefined;
    }

    this.#flush();
    const remark = this.#reducer.apply(event);
    this.#last = remark ? undefined : chunk;
    return remark;
  }

  task(): Task {
    this.#flush();
    return this.#reducer.task();
  }

  #flush(): void {
    if (!this.#last || this.#texts.length === 0) return;
    const parts = [{ ...partOf(this.#last), text: this.#texts.splice(0).join("") }];
    const artifact = { ...this.#last.artifact, parts };
    this.#reducer.apply({ artifactUpdate: { ...this.#last, artifact } });
  }
}

function partOf({ artifact }: TaskArtifactUpdateEvent): Part {
  return artifact.parts[0] as Part;
}

/** It appends one text, and nothing else that a later chunk of the run would not say again. */
function isPlain({ append, lastChunk, artifact }: TaskArtifactUpdateEvent): boolean {
  const { parts, description, extensions, metadata } = artifact;
  const isBare = !description && !extensions && !metadata && !parts[0]?.metadata;
  return append === true && !lastChunk && isBare && parts.length === 1 && Boolean(parts[0]?.text);
}

function isAlike(one: TaskArtifactUpdateEvent, other: TaskArtifactUpdateEvent): boolean {
  return (
    one.artifact.artifactId === other.artifact.artifactId &&
    one.artifact.name === other.artifact.name &&
    partOf(one).mediaType === partOf(other).mediaType &&
    partOf(one).filename === partOf(other).filename &&
    (one.metadata?.generation === undefined) === (other.metadata?.generation === undefined)
  );
}
