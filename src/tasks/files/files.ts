import { invalidField } from "../../protocol/errors.ts";
import { FILE_KEY, type FileInfo } from "../../protocol/extensions.ts";
import type { Part } from "../../protocol/types.ts";
import type { Shelf } from "../../store/blobs/shelf.ts";
import type { Environment } from "../core.ts";
import { type Patience, patiently } from "../patience.ts";
import type { Job, Scheduler } from "../scheduler.ts";
import { type Blob, Blobs, type Bytes } from "./blobs.ts";
import { Links } from "./links.ts";

export interface FileSettings {
  /** A file part larger than this is kept out of the log. */
  inlineBytes: number;
  urlLifetime: number;
  /** Where new files go, if not in the database. */
  shelf?: Shelf;
}

/** A part on its way into the log, whose content may still be bytes to be read. */
export type Incoming = Part & { bytes?: Bytes };

const SWEEP_MS: number = 60_000;

/** Keeps large file parts out of the log. Each file belongs to one task or reply, and goes with it. */
export class Files {
  readonly blobs: Blobs;
  readonly links: Links;
  readonly inlineBytes: number;
  readonly #environment: Environment;
  #sweeping: Job | undefined;

  constructor(environment: Environment) {
    const { vault, clock, fileSettings } = environment;
    this.blobs = new Blobs(environment);
    this.links = new Links(vault, clock, fileSettings.urlLifetime);
    this.inlineBytes = fileSettings.inlineBytes;
    this.#environment = environment;
  }

  start(scheduler: Scheduler): void {
    this.#sweeping = scheduler.every("remove unused files", SWEEP_MS, () => this.blobs.sweep());
  }

  sweepSoon(): void {
    this.#sweeping?.wake();
  }

  /** They can go into the log as they are. */
  areInline(parts: readonly Incoming[]): boolean {
    return parts.every(
      ({ raw, url, bytes }) =>
        !bytes &&
        (raw === undefined || Buffer.byteLength(raw, "base64") <= this.inlineBytes) &&
        (url === undefined || !this.links.read(url)),
    );
  }

  /** A caller may pass on a link of ours as a file, for as long as it could have fetched it. */
  refuseExpired(parts: readonly Part[]): void {
    const index = parts.findIndex(
      ({ url }) => url !== undefined && this.links.read(url)?.isExpired,
    );
    if (index < 0) return;
    throw invalidField(
      `message.parts[${index}].url`,
      "has expired",
      "Read its task again for a new one",
    );
  }

  /**
   * The parts as the log holds them. Their files are durable by then, and belong to `ownerId`.
   * `caller` is whose that task or reply will be, if it has no row yet.
   */
  async absorb(
    ownerId: string,
    parts: readonly Incoming[],
    patience?: Patience,
    caller?: string,
  ): Promise<Part[]> {
    const absorbed: Part[] = [];
    for (const part of parts) {
      if (this.areInline([part])) {
        absorbed.push(part);
        continue;
      }
      const { id, size, sha256 } = await this.#store(ownerId, part, patience, caller);
      const info: FileInfo = { size, sha256 };
      const { filename, mediaType, metadata } = part;
      absorbed.push({
        url: this.links.reference(id),
        filename,
        mediaType,
        metadata: { ...metadata, [FILE_KEY]: info },
      });
    }
    return absorbed;
  }

  /** For a task or reply that was certainly not created. It never fails: the sweep would find them anyway. */
  async discard(ownerId: string): Promise<void> {
    await this.#environment.store.blobs.disown(ownerId).catch(() => {});
    this.sweepSoon();
  }

  async #store(
    ownerId: string,
    part: Incoming,
    patience?: Patience,
    caller?: string,
  ): Promise<Blob> {
    // As JSON, because a name may hold characters that a database's text cannot.
    const about = {
      ownerId,
      label: JSON.stringify({ filename: part.filename, mediaType: part.mediaType }),
    };
    const link = this.links.read(part.url);
    if (part.bytes) return this.blobs.write(about, part.bytes, patience);
    if (!link)
      return this.blobs.writeOnce(about, Buffer.from(part.raw as string, "base64"), patience);

    // Another task's file is copied, since that task may be removed first.
    const original = await this.blobs.find(link.blobId, patience);
    if (original.ownerId === ownerId) return original;

    // An agent may hold its own caller's link for days, but it may also have been handed another's.
    const callerOf = (id: string): Promise<string | undefined> =>
      patiently(() => this.#callerOf(id), patience);
    if (
      link.isExpired &&
      (await callerOf(original.ownerId)) !== (caller ?? (await callerOf(ownerId)))
    )
      throw invalidField("url", "has expired", "Read its task again for a new one");
    return this.blobs.write(about, this.blobs.read(original, patience), patience);
  }

  async #callerOf(ownerId: string): Promise<string | undefined> {
    const { tasks, sends } = this.#environment.store;
    return ((await tasks.get(ownerId)) ?? (await sends.reply(ownerId)))?.owner;
  }
}
