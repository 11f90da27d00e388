import { Queries } from "./queries.ts";
import type { TaskRow } from "./rows.ts";

/** Tasks and the mirrors of what they delegated. */
export class FamilyQueries extends Queries {
  async markParent(id: string): Promise<void> {
    await this.#setMark(id, 1);
  }

  async unmarkParent(id: string): Promise<void> {
    await this.#setMark(id, 0);
  }

  /** Marked tasks that have ended. */
  endedParents(limit: number): Promise<TaskRow[]> {
    return this.db
      .selectFrom("tasks")
      .selectAll()
      .where((row) => row("hasChildren", "=", row.lit(1)))
      .where("dueAt", "is", null)
      .limit(limit)
      .execute();
  }

  /** Oldest first. */
  children(
    parentId: string,
    { onlyLive = false }: { onlyLive?: boolean } = {},
  ): Promise<TaskRow[]> {
    return this.db
      .selectFrom("tasks")
      .selectAll()
      .where("parentId", "=", parentId)
      .$if(onlyLive, (query) => query.where("dueAt", "is not", null))
      .orderBy("createdAt")
      .execute();
  }

  async hasChildren(id: string): Promise<boolean> {
    const child = this.db.selectFrom("tasks").select("id").where("parentId", "=", id).limit(1);
    return (await child.executeTakeFirst()) !== undefined;
  }

  #setMark(id: string, hasChildren: number): Promise<unknown> {
    return this.db
      .updateTable("tasks")
      .set({ hasChildren })
      .where("id", "=", id)
      .where("hasChildren", "!=", hasChildren)
      .execute();
  }
}
