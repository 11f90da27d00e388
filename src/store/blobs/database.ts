import { setImmediate } from "node:timers/promises";
import { Queries } from "../queries.ts";
import type { Shelf } from "./shelf.ts";

const REMOVE_AT_ONCE: number = 32;

/** Needs no set-up, and every node can read it. */
export class DatabaseShelf extends Queries implements Shelf {
  readonly name: string = "database";
  readonly pieceBytes: number = 1024 * 1024;

  async put(blobId: string, place: number, bytes: Uint8Array): Promise<void> {
    await this.db
      .insertInto("blobPieces")
      .values({ blobId, place, bytes })
      .onConflict((conflict) => conflict.doNothing())
      .returning(this.adapter.durably().as("isDurable"))
      .execute();
  }

  async get(blobId: string, place: number): Promise<Uint8Array | undefined> {
    const piece = await this.db
      .selectFrom("blobPieces")
      .select("bytes")
      .where("blobId", "=", blobId)
      .where("place", "=", place)
      .executeTakeFirst();
    return piece?.bytes;
  }

  /** A few pieces at a time, so that a huge file does not hold up commits. */
  async remove(blobId: string): Promise<void> {
    const some = this.db
      .selectFrom("blobPieces")
      .select("place")
      .where("blobId", "=", blobId)
      .limit(REMOVE_AT_ONCE);
    const removal = this.db
      .deleteFrom("blobPieces")
      .where("blobId", "=", blobId)
      .where("place", "in", some);
    while ((await removal.executeTakeFirst()).numDeletedRows > 0) {
      await setImmediate();
    }
  }
}
