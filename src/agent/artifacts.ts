import { createHash, type Hash } from "node:crypto";
import type { Artifact, Part } from "../protocol/types.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import type { Environment } from "../tasks/core.ts";
import { artifactEvent, type DraftEvent, type TaskRef } from "../tasks/events.ts";
import { exceeds, nameLimit } from "../tasks/limits.ts";
import { AgentError } from "./errors.ts";
import type { ArtifactOptions } from "./task.ts";

/** The artifacts of one task, whose names are their ids. */
export class Artifacts {
  readonly #environment: Environment;
  readonly #task: TaskRef;
  readonly #taken: Set<string>;

  constructor(environment: Environment, task: TaskRef, past: readonly Checkpoint[]) {
    this.#environment = environment;
    this.#task = task;
    this.#taken = new Set(past.flatMap((each) => ("artifacts" in each && each.artifacts) || []));
  }

  open(name: string, options: ArtifactOptions): OpenArtifact {
    if (this.#taken.has(name)) {
      throw new AgentError(
        "REPEATED_ARTIFACT",
        `This task already has an artifact named "${name}"`,
        'Give each artifact its own name; what run returns is named "result"',
      );
    }
    this.#taken.add(name);
    return new OpenArtifact(this.#environment, this.#task, name, options);
  }

  /** An artifact in one event. Call `log` once that is committed. */
  whole(
    name: string,
    parts: Part[],
    options: ArtifactOptions,
  ): { event: DraftEvent; log: () => void } {
    const artifact = this.open(name, options);
    return { event: artifact.chunk(parts, true), log: () => artifact.log() };
  }

  /** The step that opened it failed, so another try, or another step, may begin it again. */
  abandon(name: string): void {
    this.#taken.delete(name);
  }
}

/** Turns one artifact's content into events. */
export class OpenArtifact {
  readonly name: string;
  readonly #environment: Environment;
  readonly #task: TaskRef;
  readonly #options: ArtifactOptions;
  readonly #hash: Hash = createHash("sha256");
  #bytes: number = 0;
  #hasBegun: boolean = false;

  constructor(environment: Environment, task: TaskRef, name: string, options: ArtifactOptions) {
    this.#environment = environment;
    this.#task = task;
    this.name = name;
    this.#options = options;
  }

  /** The first chunk replaces whatever an earlier try left under this name. */
  chunk(content: Part[], isLast: boolean = false): DraftEvent {
    const { limits } = this.#environment;
    const { description, mediaType, filename, metadata } = this.#options;
    const parts =
      mediaType || filename ? content.map((part) => ({ mediaType, filename, ...part })) : content;

    const artifact: Artifact = { artifactId: this.name, parts };
    if (!this.#hasBegun) {
      Object.assign(artifact, { name: this.name, description });
      artifact.metadata = isLast ? metadata : { ...metadata, incomplete: true };
    } else if (isLast) {
      artifact.metadata = { incomplete: false };
    }

    const event = artifactEvent(this.#task, artifact, this.#hasBegun, isLast);
    if (exceeds(event.json, limits.eventBytes)) {
      throw new AgentError(
        "EVENT_TOO_LARGE",
        `One event of the artifact "${this.name}" is over ${nameLimit(limits, "eventBytes")}`,
        "Stream it in smaller chunks with step.artifact",
      );
    }

    this.#hasBegun = true;
    for (const part of parts) this.#measure(part);
    return event;
  }

  /** An event needs a part, and holding a real chunk back for this would delay the stream. */
  seal(): DraftEvent {
    return this.chunk([{ text: "" }], true);
  }

  /** By size and hash: the content is the caller's. */
  log(): void {
    const { id: taskId, contextId, agent } = this.#task;
    const sha256 = this.#hash.digest("hex");
    const fields = { taskId, contextId, agent, artifact: this.name, bytes: this.#bytes, sha256 };
    this.#environment.log.info(fields, "artifact");
  }

  #measure({ text, raw, url, data }: Part): void {
    const content =
      raw === undefined ? (text ?? url ?? JSON.stringify(data)) : Buffer.from(raw, "base64");
    this.#hash.update(content);
    this.#bytes += Buffer.byteLength(content);
  }
}
