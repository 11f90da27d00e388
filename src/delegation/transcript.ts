import type { RemoteAgent } from "../client/agent.ts";
import { hasCode, isTransient, RemoteError, tooLarge } from "../client/errors.ts";
import { FILE_KEY, type FileInfo } from "../protocol/extensions.ts";
import type { Message, Part, TaskArtifactUpdateEvent, TaskStatus } from "../protocol/types.ts";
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
import type { Mask } from "./mask.ts";
import { isBroken } from "./setbacks.ts";

/** Turns what a child says into events of its mirror. Files on its own origin are copied as they are named. */
export class Transcript {
  readonly #core: Core;
  readonly #task: TaskRef;
  readonly #patience: Patience;
  readonly #mask: Mask;
  #bytes: number = 0;

  constructor(core: Core, task: TaskRef, patience: Patience, mask: Mask) {
    this.#core = core;
    this.#task = task;
    this.#patience = patience;
    this.#mask = mask;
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
    for (const part of parts) {
      const incoming = part.url === undefined ? part : await this.#fetch(source, part);
      copies.push(...(await files.absorb(this.#task.id, [incoming], this.#patience)));
    }
    return copies;
  }

  async #fetch({ agent, taskId, signal }: Source, part: Part): Promise<Incoming> {
    const { files, store } = this.#core;
    // A snapshot names every file again, each time the child is attached to.
    const { sha256 } = (part.metadata?.[FILE_KEY] ?? {}) as Partial<FileInfo>;
    const known =
      /^[\da-f]{64}$/.test(`${sha256}`) && (await store.blobs.withHash(this.#task.id, `${sha256}`));
    if (known) return { ...part, url: files.links.present(files.links.reference(known.id)) };

    try {
      const download = await agent.download(part, { taskId, signal });
      return { ...part, url: undefined, bytes: this.#mask.bytes(this.#measured(download)) };
    } catch (error) {
      // Any other address is the child's choice, and this server does not go where it is sent.
      const isElsewhere =
        hasCode(error, "UNTRUSTED_ORIGIN") || /^(?!https?:)[a-z][a-z\d+.-]*:/i.test(`${part.url}`);
      // A link that the child itself will not serve is still what it said.
      const isRefused = error instanceof RemoteError && !isTransient(error) && !isBroken(error);
      if ((isElsewhere || isRefused) && !files.links.read(part.url)?.isExpired)
        return { ...part, url: this.#mask.text(part.url as string) };
      throw error;
    }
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

/** Where a part came from. */
export interface Source {
  agent: RemoteAgent;
  taskId: string | undefined;
  signal: AbortSignal;
}
