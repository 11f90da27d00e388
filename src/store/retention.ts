import {
  type Expression,
  type ExpressionBuilder,
  type SelectQueryBuilder,
  type SqlBool,
  sql,
} from "kysely";
import { Queries } from "./queries.ts";
import type { Tables } from "./rows.ts";
import type { Position } from "./tasks.ts";

export interface Expiry {
  agent: string;
  endedBefore: number;
  /** A send from this time on can still be repeated. */
  sentBefore: number;
  /** A link to a large file that was sent from this time on still works, and must lead somewhere. */
  linkedBefore: number;
  onlyIfReceived: boolean;
}

export class RetentionQueries extends Queries {
  async markReceived(taskIds: readonly string[], receivedAt: number): Promise<void> {
    await this.db
      .updateTable("tasks")
      .set({ receivedAt })
      .where("id", "in", this.#locked(taskIds).where("receivedAt", "=", 0))
      .execute();
  }

  /** The next tasks that are old enough, oldest first, whether or not they may go. */
  candidates({ agent, endedBefore }: Expiry, limit: number, after?: Position): Promise<Position[]> {
    let query = this.db
      .selectFrom("tasks")
      .select(["statusAt", "id"])
      .where("agent", "=", agent)
      .where("dueAt", "is", null)
      .where("statusAt", "<", endedBefore);
    if (after)
      query = query.where(sql<boolean>`(status_at, id) > (${after.statusAt}, ${after.id})`);
    return query.orderBy("statusAt").orderBy("id").limit(limit).execute();
  }

  /** Removes those that nothing needs any more. A trigger takes their other rows in the same statement. */
  async removeTasks(expiry: Expiry, taskIds: readonly string[]): Promise<number> {
    let removal = this.db
      .deleteFrom("tasks")
      .where("id", "in", this.#locked(taskIds))
      .where("sentAt", "<", expiry.sentBefore)
      .where((row) => row.not(row.or(reasonsToStay(row))));
    if (expiry.onlyIfReceived) {
      removal = removal.where("receivedAt", ">", 0).where(({ eb, or, not, exists, selectFrom }) => {
        const files = selectFrom("blobs")
          .select("blobs.id")
          .whereRef("blobs.ownerId", "=", "tasks.id");
        return or([eb("receivedAt", "<", expiry.linkedBefore), not(exists(files))]);
      });
    }
    return Number((await removal.executeTakeFirst()).numDeletedRows);
  }

  async removeReplies({ agent, endedBefore, sentBefore }: Expiry, limit: number): Promise<number> {
    const old = this.db
      .selectFrom("replies")
      .select("id")
      .where("agent", "=", agent)
      .where("createdAt", "<", Math.min(endedBefore, sentBefore))
      .limit(limit);
    const result = await this.db.deleteFrom("replies").where("id", "in", old).executeTakeFirst();
    return Number(result.numDeletedRows);
  }

  /** Skips what another node has locked: it is doing the same work, or the next sweep will. */
  #locked(taskIds: readonly string[]): SelectQueryBuilder<Tables, "tasks", { id: string }> {
    return this.db
      .selectFrom("tasks")
      .select("id")
      .where(this.adapter.isAnyOf("id", taskIds))
      .modifyEnd(this.adapter.locking("skip"));
  }
}

function reasonsToStay({
  exists,
  selectFrom,
}: ExpressionBuilder<Tables, "tasks">): Expression<SqlBool>[] {
  const liveParent = selectFrom("tasks as parent")
    .select("parent.id")
    .whereRef("parent.id", "=", "tasks.parentId")
    .where("parent.dueAt", "is not", null);
  const liveChild = selectFrom("tasks as child")
    .select("child.id")
    .whereRef("child.parentId", "=", "tasks.id")
    .where("child.dueAt", "is not", null);
  // One that was given up counts, since it can be redriven.
  const undelivered = selectFrom("webhooks")
    .select("webhooks.id")
    .whereRef("webhooks.taskId", "=", "tasks.id")
    .whereRef("webhooks.delivered", "<", "tasks.generation");
  return [exists(liveParent), exists(liveChild), exists(undelivered)];
}
