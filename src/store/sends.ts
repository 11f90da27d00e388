import { Queries } from "./queries.ts";
import type { ReplyRow, SendRow } from "./rows.ts";
import type { Scope } from "./tasks.ts";

export class SendQueries extends Queries {
  find(key: string): Promise<SendRow | undefined> {
    return this.db.selectFrom("sends").selectAll().where("key", "=", key).executeTakeFirst();
  }

  /** Forgets sends made before `before` whose task is not live, and says how many. */
  async forget(before: number, limit: number, key?: string): Promise<number> {
    const liveTask = this.db.selectFrom("tasks").select("id").where("dueAt", "is not", null);
    let old = this.db
      .selectFrom("sends")
      .select("key")
      .where("createdAt", "<", before)
      .where((row) =>
        row.not(row.exists(liveTask.where("tasks.id", "=", row.ref("sends.targetId")))),
      )
      .limit(limit);
    if (key !== undefined) old = old.where("key", "=", key);

    const result = await this.db.deleteFrom("sends").where("key", "in", old).executeTakeFirst();
    return Number(result.numDeletedRows);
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
}
