import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { LonghaulError, ProtocolError } from "../../protocol/errors.ts";
import type { Shelf } from "../../store/blobs/shelf.ts";
import type { BlobRow } from "../../store/rows.ts";
import type { Environment } from "../core.ts";
import { newId } from "../ids.ts";
import { type Patience, patiently } from "../patience.ts";

export type Bytes = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

export type Blob = BlobRow & { sha256: string };

/** By then the event that names a file has been committed, or never will be. */
const CHECK_AFTER_MS: number = 24 * 60 * 60 * 1000;
const PUT_OFF_MS: number = 60 * 60 * 1000;
const SWEEP_SIZE: number = 50;

/** Writes and reads large files a piece at a time, and removes those that belong to nothing. */
export class Blobs {
  readonly #environment: Environment;
  /** New files go on the first. */
  readonly #shelves: readonly Shelf[];

  constructor(environment: Environment) {
    const { store, fileSettings } = environment;
    this.#environment = environment;
    this.#shelves = fileSettings.shelf ? [fileSettings.shelf, store.shelf] : [store.shelf];
  }

  /** Durable once it resolves. */
  async write(
    about: Pick<BlobRow, "ownerId" | "label">,
    bytes: Bytes,
    patience?: Patience,
  ): Promise<Blob> {
    const { store, clock } = this.#environment;
    const shelf = this.#shelves[0] as Shelf;
    const { name, pieceBytes } = shelf;
    const id = newId(clock.now());
    const checkAt = (): number => clock.now() + CHECK_AFTER_MS;
    const blob = {
      ...about,
      id,
      shelf: name,
      pieceBytes,
      size: 0,
      sha256: null,
      checkAt: checkAt(),
    };
    await patiently(() => store.blobs.begin(blob), patience);

    const hash = createHash("sha256");
    let place = 0;
    for await (const piece of inPieces(bytes, pieceBytes)) {
      await patiently(() => shelf.put(id, place, piece), patience);
      hash.update(piece);
      blob.size += piece.length;
      place++;
      // SQLite answers at once, and other requests need their turn.
      await setImmediate();
    }

    const finished = { size: blob.size, sha256: hash.digest("hex"), checkAt: checkAt() };
    // Once its check is due, a sweep may be removing it.
    const isInTime = clock.now() < blob.checkAt;
    if (isInTime && (await patiently(() => store.blobs.update(id, finished), patience)))
      return { ...blob, ...finished };
    // Recorded again, so that the pieces which came after a sweep are found by the next.
    await patiently(() => store.blobs.begin(blob), patience);
    throw new LonghaulError("FILE_TOO_SLOW", "A file took more than a day to write");
  }

  /** A replay may publish the same bytes again. */
  async writeOnce(
    about: Pick<BlobRow, "ownerId" | "label">,
    bytes: Uint8Array,
    patience?: Patience,
  ): Promise<Blob> {
    const sha256 = createHash("sha256").update(bytes).digest("hex");
    const known = await patiently(
      () => this.#environment.store.blobs.withHash(about.ownerId, sha256),
      patience,
    );
    return known?.label === about.label
      ? { ...known, sha256 }
      : this.write(about, [bytes], patience);
  }

  async find(id: string, patience?: Patience): Promise<Blob> {
    const blob = await patiently(() => this.#environment.store.blobs.get(id), patience);
    if (!blob?.sha256) throw gone();
    return blob as Blob;
  }

  /** The bytes from `start` up to and including `end`. */
  async *read(
    blob: Blob,
    patience?: Patience,
    start: number = 0,
    end: number = blob.size - 1,
  ): AsyncGenerator<Uint8Array> {
    const shelf = this.#shelfOf(blob);
    for (let offset = start - (start % blob.pieceBytes); offset <= end; offset += blob.pieceBytes) {
      const piece = await patiently(() => shelf.get(blob.id, offset / blob.pieceBytes), patience);
      if (!piece) throw gone();
      yield piece.subarray(Math.max(start - offset, 0), end - offset + 1);
    }
  }

  /** One batch; gives 0 if there may be more. */
  async sweep(): Promise<number | undefined> {
    const { store, clock } = this.#environment;
    const due = await store.blobs.toCheck(clock.now(), SWEEP_SIZE);
    for (const blob of due) {
      if (blob.hasOwner && blob.sha256) await store.blobs.keep(blob.id, blob.checkAt as number);
      else await this.#remove(blob);
    }
    return due.length === SWEEP_SIZE ? 0 : undefined;
  }

  /** One that this node cannot remove is put off, so that it does not hold up those behind it. */
  async #remove(blob: BlobRow): Promise<void> {
    const { store, clock, log } = this.#environment;
    try {
      await this.#shelfOf(blob).remove(blob.id);
    } catch (error) {
      if (error instanceof ProtocolError && error.retryable) throw error;
      log.warn({ err: error, file: blob.id }, "could not remove a file");
      // Without its hash, it is served to nobody meanwhile.
      await store.blobs.update(blob.id, { sha256: null, checkAt: clock.now() + PUT_OFF_MS });
      return;
    }
    await store.blobs.remove(blob.id);
  }

  #shelfOf({ shelf: name }: BlobRow): Shelf {
    const shelf = this.#shelves.find((each) => each.name === name);
    if (shelf) return shelf;
    throw new LonghaulError(
      "STORE_UNUSABLE",
      `A file is kept in ${name}, which this node is not set up for`,
      {
        hint: "Give every node the same files option",
      },
    );
  }
}

function gone(): ProtocolError {
  return new ProtocolError(
    "TASK_NOT_FOUND",
    "The file has been removed, with the task that it belonged to",
  );
}

/** Copied as it comes, since a source may use its buffer again. */
async function* inPieces(bytes: Bytes, size: number): AsyncGenerator<Uint8Array> {
  let piece = Buffer.allocUnsafe(size);
  let filled = 0;
  for await (const chunk of bytes) {
    if (!(chunk instanceof Uint8Array))
      throw new TypeError("A file's stream must give bytes, not text or objects");
    for (let taken = 0; taken < chunk.length; ) {
      const part = chunk.subarray(taken, taken + size - filled);
      piece.set(part, filled);
      taken += part.length;
      filled += part.length;
      if (filled < size) continue;

      yield piece;
      piece = Buffer.allocUnsafe(size);
      filled = 0;
    }
  }
  if (filled > 0) yield piece.subarray(0, filled);
}
