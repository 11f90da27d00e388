import { sql } from "kysely";
import { Queries } from "./queries.ts";
import type { TaskRow } from "./rows.ts";
import type { Position, Scope, TaskVersion } from "./tasks.ts";

const MIRRORS_AT_ONCE: number = 10;

/** Tasks and the mirrors of what they delegated. */
export class FamilyQueries extends Queries {
  readonly #inContext: (
    contextId: string,
    owner: string,
    agent: string,
    mirrors: string,
    statusAt: number,
    id: string,
  ) => Promise<(TaskVersion & Position)[]> = this.prepared(
    (contextId, owner, agent, mirrors, statusAt, id) =>
      this.db
        .selectFrom("tasks")
        .select(["id", "version", "generation", "statusAt"])
        .where("contextId", "=", contextId)
        .where("owner", "=", owner)
        .where("agent", "=", mirrors)
        .where(sql<boolean>`(status_at, id) > (${statusAt}, ${id})`)
        .where(
          (row) =>
            row
              .selectFrom("tasks as parent")
              .select("parent.agent")
              .whereRef("parent.id", "=", "tasks.parentId"),
          "=",
          agent,
        )
        .orderBy("statusAt")
        .orderBy("id")
        .limit(sql.lit(MIRRORS_AT_ONCE)),
  );

  markParents(ids: readonly string[]): Promise<void> {
    return this.#setMarks(ids, 1);
  }

  unmarkParents(ids: readonly string[]): Promise<void> {
    return this.#setMarks(ids, 0);
  }

  /** The ids of marked tasks that have ended. */
  async endedParents(limit: number): Promise<string[]> {
    const parents = await this.db
      .selectFrom("tasks")
      .select("id")
      .where((row) => row("hasChildren", "=", row.lit(1)))
      .where("dueAt", "is", null)
      .limit(limit)
      .execute();
    return parents.map(({ id }) => id);
  }

  /** Those of the tasks that have a live child. */
  async withLiveChildren(ids: readonly string[]): Promise<string[]> {
    const children = await this.db
      .selectFrom("tasks")
      .select("parentId")
      .distinct()
      .where(this.adapter.isAnyOf("parentId", ids))
      .where("dueAt", "is not", null)
      .execute();
    return children.map(({ parentId }) => parentId as string);
  }

  /** The children, in the queue `mirrors`, of one conversation's tasks. Oldest status first. */
  async *inContext(
    { owner, agent }: Scope,
    contextId: string,
    mirrors: string,
  ): AsyncGenerator<TaskVersion> {
    for (let after: Position | undefined = { statusAt: -1, id: "" }; after; ) {
      const page: (TaskVersion & Position)[] = await this.#inContext(
        contextId,
        owner,
        agent,
        mirrors,
        after.statusAt,
        after.id,
      );
      yield* page;
      after = page[MIRRORS_AT_ONCE - 1];
    }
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

  async #setMarks(ids: readonly string[], hasChildren: number): Promise<void> {
    const changing = this.lockedTasks(ids).where("hasChildren", "!=", hasChildren);
    await this.db
      .updateTable("tasks")
      .set({ hasChildren })
      .where("id", "in", changing)
      .where(this.adapter.durably())
      .execute();
  }
}
