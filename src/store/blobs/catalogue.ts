import { Queries } from "../queries.ts";
import type { BlobRow } from "../rows.ts";

/** What is known of each large file. Its bytes are on a shelf. */
export class BlobQueries extends Queries {
  /** Before any piece is written, so that a crash leaves nothing that cannot be found. */
  async begin(blob: BlobRow): Promise<void> {
    await this.db
      .insertInto("blobs")
      .values(blob)
      .onConflict((conflict) => conflict.doNothing())
      .returning(this.adapter.durably().as("isDurable"))
      .execute();
  }

  /** False if the file was swept away meanwhile. */
  async update(
    id: string,
    fields: Partial<Pick<BlobRow, "size" | "sha256" | "checkAt">>,
  ): Promise<boolean> {
    const result = await this.db
      .updateTable("blobs")
      .set(fields)
      .where("id", "=", id)
      .where(this.adapter.durably())
      .executeTakeFirst();
    return result.numUpdatedRows > 0;
  }

  get(id: string): Promise<BlobRow | undefined> {
    return this.db.selectFrom("blobs").selectAll().where("id", "=", id).executeTakeFirst();
  }

  withHash(ownerId: string, sha256: string): Promise<BlobRow | undefined> {
    return this.db
      .selectFrom("blobs")
      .selectAll()
      .where("ownerId", "=", ownerId)
      .where("sha256", "=", sha256)
      .executeTakeFirst();
  }

  /** Files that are due a check, and whether the task or reply that they belong to exists. */
  toCheck(now: number, limit: number): Promise<(BlobRow & { hasOwner: unknown })[]> {
    return this.db
      .selectFrom("blobs")
      .selectAll()
      .select(({ or, exists, selectFrom }) =>
        or([
          exists(selectFrom("tasks").select("id").whereRef("tasks.id", "=", "blobs.ownerId")),
          exists(selectFrom("replies").select("id").whereRef("replies.id", "=", "blobs.ownerId")),
        ]).as("hasOwner"),
      )
      .where("checkAt", "<=", now)
      .orderBy("checkAt")
      .limit(limit)
      .execute();
  }

  /** Ends its checks, unless its owner was removed since the check that was due at `checkAt`. */
  async keep(id: string, checkAt: number): Promise<void> {
    await this.db
      .updateTable("blobs")
      .set({ checkAt: null })
      .where("id", "=", id)
      .where("checkAt", "=", checkAt)
      .execute();
  }

  async disown(ownerId: string): Promise<void> {
    await this.db.updateTable("blobs").set({ checkAt: 0 }).where("ownerId", "=", ownerId).execute();
  }

  async remove(id: string): Promise<void> {
    await this.db.deleteFrom("blobs").where("id", "=", id).execute();
  }
}
