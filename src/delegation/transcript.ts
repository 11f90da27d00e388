import { createHash, hash } from "node:crypto";
import type { RemoteAgent } from "../client/agent.ts";
import { hostOf } from "../client/endpoint.ts";
import { hasCode, invalidResponse, isTransient, RemoteError, tooLarge } from "../client/errors.ts";
import { unsigned } from "../client/reconcile.ts";
import { FILE_KEY, type FileInfo } from "../protocol/extensions.ts";
import type {
  Message,
  Metadata,
  Part,
  TaskArtifactUpdateEvent,
  TaskStatus,
} from "../protocol/types.ts";
import type { Core } from "../tasks/core.ts";
import {
  adopted,
  artifactEvent,
  type DraftEvent,
  statusEvent,
  type TaskRef,
} from "../tasks/events.ts";
import type { Incoming } from "../tasks/files/files.ts";
import type { Patience } from "../tasks/patience.ts";
import type { Copy, Journal } from "./journal.ts";
import type { Mask } from "./mask.ts";
import { isBroken } from "./setbacks.ts";

/** Turns what a child says into events of its mirror. Files on its own origin are copied as they are named. */
export class Transcript {
  readonly #core: Core;
  readonly #task: TaskRef;
  readonly #patience: Patience;
  readonly #mask: Mask;
  readonly #journal: Journal;
  #bytes: number = 0;

  constructor(core: Core, task: TaskRef, patience: Patience, mask: Mask, journal: Journal) {
    this.#core = core;
    this.#task = task;
    this.#patience = patience;
    this.#mask = mask;
    this.#journal = journal;
  }

  /** The update has been through `Chunks`, which masks it. */
  async copied(source: Source, update: TaskArtifactUpdateEvent): Promise<TaskArtifactUpdateEvent> {
    const parts = await this.#copy(source, update.artifact.parts);
    return parts === update.artifact.parts
      ? update
      : { ...update, artifact: { ...update.artifact, parts } };
  }

  artifact({ artifact, append, lastChunk }: TaskArtifactUpdateEvent): DraftEvent {
    return this.#counted(artifactEvent(this.#task, artifact, append === true, lastChunk === true));
  }

  status({ state, message: said }: TaskStatus, metadata?: Message["metadata"]): DraftEvent {
    const message = said && adopted(this.#task, said);
    const event = statusEvent(this.#task, state, this.#core.clock.now(), { message, metadata });
    return this.#counted({ ...event, isProgress: true });
  }

  async message(source: Source, message: Message | undefined): Promise<Message | undefined> {
    if (!message) return undefined;
    const { parts, ...rest } = message;
    return { ...this.#mask.value(rest), parts: await this.#copy(source, this.#mask.parts(parts)) };
  }

  async #copy(source: Source, parts: Part[]): Promise<Part[]> {
    const { files } = this.#core;
    if (parts.every(({ url }) => url === undefined) && files.areInline(parts)) return parts;

    const copies: Part[] = [];
    for (const part of parts)
      copies.push(await (part.url === undefined ? this.#absorb(part) : this.#linked(source, part)));
    return copies;
  }

  async #absorb(part: Incoming): Promise<Part> {
    return (await this.#core.files.absorb(this.#task.id, [part], this.#patience))[0] as Part;
  }

  /** A snapshot names every file again, each time the child is attached to. */
  async #linked(source: Source, part: Part): Promise<Part> {
    const link = hash("sha256", `${unsigned(`${part.url}`)} ${part.filename} ${part.mediaType}`);
    const incoming = await this.#fetch(source, part, this.#journal.copies.get(link));
    const copy = await this.#absorb(incoming);
    if (incoming.bytes) {
      const { sha256 } = (copy.metadata as Metadata)[FILE_KEY] as FileInfo;
      this.#journal.copied({ kind: "copy", link, reference: copy.url as string, sha256 });
    }
    return copy;
  }

  async #fetch(source: Source, part: Part, earlier?: Copy): Promise<Incoming> {
    const { agent, taskId, signal } = source;
    const { files, store } = this.#core;
    const stored = (reference: string): Part => ({ ...part, url: files.links.present(reference) });
    const unfetched = (): Part => {
      // A link of ours is copied from the store, which would renew it for whoever once held it.
      if (files.links.read(part.url)?.isExpired) throw invalidResponse("a file's link has expired");
      return { ...part, url: this.#mask.text(part.url as string) };
    };
    const download = async (): Promise<AsyncIterable<Uint8Array>> =>
      this.#mask.bytes(this.#measured(await agent.download(part, { taskId, signal })));

    const { sha256 } = (part.metadata?.[FILE_KEY] ?? {}) as Partial<FileInfo>;
    const known =
      /^[\da-f]{64}$/.test(`${sha256}`) && (await store.blobs.withHash(this.#task.id, `${sha256}`));
    if (known) return stored(files.links.reference(known.id));
    if (!earlier && !(await this.#isOwn(source, `${part.url}`))) return unfetched();

    try {
      // An agent that gives no hash may have revised the file under the same link.
      if (earlier && (await sha256Of(await download())) === earlier.sha256)
        return stored(earlier.reference);
      return { ...part, url: undefined, bytes: await download() };
    } catch (error) {
      // Any other address is the child's choice, and this server does not go where it is sent.
      const isElsewhere =
        hasCode(error, "UNTRUSTED_ORIGIN") || /^(?!https?:)[a-z][a-z\d+.-]*:/i.test(`${part.url}`);
      // A link that the child itself will not serve is still what it said.
      const isRefused = error instanceof RemoteError && !isTransient(error) && !isBroken(error);
      if (!isElsewhere && !isRefused) throw error;
      return earlier ? stored(earlier.reference) : unfetched();
    }
  }

  /** Whether the child chose the URL, and not a caller. */
  async #isOwn({ agent, isVouched }: Source, url: string): Promise<boolean> {
    // A sibling's that ends as our links do was made by this server, as its words were stored.
    if (isVouched) return this.#core.files.links.read(url) !== undefined;
    return !(await this.#journal.told.mayHaveChosen(url, hostOf(agent.endpoint)));
  }

  async *#measured(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of bytes) {
      this.#count(chunk.length);
      yield chunk;
    }
  }

  #counted(event: DraftEvent): DraftEvent {
    this.#count(Buffer.byteLength(event.json));
    return event;
  }

  #count(bytes: number): void {
    const { mirroredBytes } = this.#core.limits;
    this.#bytes += bytes;
    if (this.#bytes > mirroredBytes)
      throw tooLarge("What the agent sent", mirroredBytes, "limits.mirroredBytes");
  }
}

async function sha256Of(bytes: AsyncIterable<Uint8Array>): Promise<string> {
  const digest = createHash("sha256");
  for await (const chunk of bytes) digest.update(chunk);
  return digest.digest("hex");
}

export interface Contact {
  agent: RemoteAgent;
  /** It is another agent of this server. */
  isVouched: boolean;
}

/** Where a part came from. */
export interface Source extends Contact {
  taskId: string | undefined;
  signal: AbortSignal;
}
