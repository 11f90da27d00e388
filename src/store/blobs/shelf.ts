/**
 * Where the bytes of large files are kept, in numbered pieces. Pieces are what lets a file be
 * written and read in bounded memory, and a range be served without the rest.
 */
export interface Shelf {
  /** Recorded with each file, so that it is looked for where it was put. */
  readonly name: string;
  readonly pieceBytes: number;

  /** Durable once it resolves, and safe to repeat. */
  put(blobId: string, place: number, bytes: Uint8Array): Promise<void>;
  /** Undefined if there is no such piece. */
  get(blobId: string, place: number): Promise<Uint8Array | undefined>;
  /** Every piece, also of a file that was never finished. */
  remove(blobId: string): Promise<void>;
}
