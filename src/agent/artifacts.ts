import { createHash, type Hash, hash } from "node:crypto";
import { FILE_KEY, type FileInfo } from "../protocol/extensions.ts";
import type { Artifact, Part } from "../protocol/types.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import { artifactEvent, type DraftEvent, type TaskRef } from "../tasks/events.ts";
import type { Incoming } from "../tasks/files/files.ts";
import { exceeds, nameLimit } from "../tasks/limits.ts";
import type { Patience } from "../tasks/patience.ts";
import { about } from "../tasks/tracing.ts";
import { AgentError } from "./errors.ts";
import type { ArtifactOptions } from "./task.ts";

/** The artifacts of one task, whose names are their ids. */
export class Artifacts {
  readonly #core: Core;
  readonly #task: TaskRef;
  readonly #taken: Set<string>;

  constructor(core: Core, task: TaskRef, past: readonly Checkpoint[]) {
    this.#core = core;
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
    return new OpenArtifact(this.#core, this.#task, name, options);
  }

  /** The step that opened it failed, so another try, or another step, may begin it again. */
  abandon(name: string): void {
    this.#taken.delete(name);
  }
}

/** Turns one artifact's content into events. */
export class OpenArtifact {
  readonly name: string;
  readonly #core: Core;
  readonly #task: TaskRef;
  readonly #options: ArtifactOptions;
  /** Made at the second piece: most artifacts have one, which is hashed at a third of the cost. */
  #hash: Hash | undefined;
  #firstPiece: string | Buffer | undefined;
  #bytes: number = 0;
  #hasBegun: boolean = false;
  #lastPart: Part | undefined;
  #halfCharacter: string = "";

  constructor(core: Core, task: TaskRef, name: string, options: ArtifactOptions) {
    this.#core = core;
    this.#task = task;
    this.name = name;
    this.#options = options;
  }

  /** The parts as the log will hold them: at once, unless a large file has to be stored first. */
  prepare(content: Incoming[], patience: Patience): Part[] | Promise<Part[]> {
    const { files } = this.#core;
    const { mediaType, filename } = this.#options;
    const parts =
      mediaType || filename ? content.map((part) => ({ mediaType, filename, ...part })) : content;
    return files.areInline(parts) ? parts : files.absorb(this.#task.id, parts, patience);
  }

  /** The first chunk replaces whatever an earlier try left under this name. */
  chunk(given: Part[], isLast: boolean = false): DraftEvent {
    const parts = this.#inWholeCharacters(given, isLast);
    const { limits } = this.#core;
    const { description, metadata, filename } = this.#options;

    const artifact: Artifact = { artifactId: this.name, parts };
    if (!this.#hasBegun) {
      Object.assign(artifact, { name: this.name, description });
      // Nothing else in a snapshot tells the pieces of one file from whole files of the same name.
      const pieces = filename && parts[0]?.text === undefined && { piecesOf: filename };
      artifact.metadata = isLast ? metadata : { ...metadata, ...pieces, incomplete: true };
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
    this.#lastPart = parts.at(-1);
    for (const part of parts) this.#measure(part);
    return event;
  }

  /** An event needs a part, and holding a real chunk back for this would delay the stream. */
  seal(): DraftEvent {
    const continued = this.#lastPart?.text === undefined ? undefined : this.#lastPart;
    return this.chunk([{ ...continued, text: "" }], true);
  }

  /** By size and hash: the content is the caller's. */
  log(): void {
    const sha256 = this.#hash?.digest("hex") ?? hash("sha256", this.#firstPiece ?? "");
    const fields = { artifact: this.name, bytes: this.#bytes, sha256 };
    this.#core.log.info(Object.assign(about(this.#task), fields), "artifact");
  }

  /** `slice` can cut an emoji in two, and half of one is lost in gRPC and in most other languages. */
  #inWholeCharacters(parts: Part[], isLast: boolean): Part[] {
    const held = this.#halfCharacter;
    this.#halfCharacter = "";
    const only = parts.length === 1 ? parts[0] : undefined;
    if (only?.text === undefined) return held ? [{ text: held }, ...parts] : parts;

    const text = held + only.text;
    const isCut = !isLast && (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;
    if (isCut) this.#halfCharacter = text.slice(-1);
    return isCut || held ? [{ ...only, text: isCut ? text.slice(0, -1) : text }] : parts;
  }

  #measure({ text, raw, url, data, metadata }: Part): void {
    // A stored file has been measured already: its own hash stands for it.
    const file = url === undefined ? undefined : (metadata?.[FILE_KEY] as FileInfo | undefined);
    const content =
      raw === undefined
        ? (text ?? file?.sha256 ?? url ?? JSON.stringify(data))
        : Buffer.from(raw, "base64");
    if (this.#firstPiece === undefined) this.#firstPiece = content;
    else (this.#hash ??= createHash("sha256").update(this.#firstPiece)).update(content);
    this.#bytes += file?.size ?? Buffer.byteLength(content);
  }
}
