import type { DeleteQueryBuilder, DeleteResult } from "kysely";
import { Queries } from "./queries.ts";
import type { ReplyRow, SendRow, Tables } from "./rows.ts";
import type { Scope } from "./tasks.ts";

export class SendQueries extends Queries {
  find(key: string): Promise<SendRow | undefined> {
    return this.db.selectFrom("sends").selectAll().where("key", "=", key).executeTakeFirst();
  }

  /** Forgets the send if it was made before `before` and its task is not live. */
  async forget(key: string, before: number): Promise<void> {
    await this.#forgettable(before).where("key", "=", key).execute();
  }

  /**
   * The same for about `limit` sends, the oldest from `since` on. Gives where to go on from, if
   * there may be more: the sends of live tasks stay, and must not be passed again for each batch.
   */
  async forgetFrom(since: number, before: number, limit: number): Promise<number | undefined> {
    const last = await this.db
      .selectFrom("sends")
      .select("createdAt")
      .where("createdAt", ">=", since)
      .where("createdAt", "<", before)
      .orderBy("createdAt")
      .limit(1)
      .offset(limit - 1)
      .executeTakeFirst();
    const next = last && last.createdAt + 1;
    await this.#forgettable(next ?? before)
      .where("createdAt", ">=", since)
      .execute();
    return next;
  }

  reply(id: string): Promise<ReplyRow | undefined> {
    return this.db.selectFrom("replies").selectAll().where("id", "=", id).executeTakeFirst();
  }

  repliesInContext({ owner, agent }: Scope, contextId: string): Promise<ReplyRow[]> {
    return this.db
      .selectFrom("replies")
      .selectAll()
      .where("contextId", "=", contextId)
      .where("owner", "=", owner)
      .where("agent", "=", agent)
      .execute();
  }

  #forgettable(before: number): DeleteQueryBuilder<Tables, "sends", DeleteResult> {
    const liveTask = this.db.selectFrom("tasks").select("id").where("dueAt", "is not", null);
    return this.db
      .deleteFrom("sends")
      .where("createdAt", "<", before)
      .where((row) =>
        row.not(row.exists(liveTask.where("tasks.id", "=", row.ref("sends.targetId")))),
      );
  }
}
