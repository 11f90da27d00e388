import {
  type Expression,
  type ExpressionBuilder,
  expressionBuilder,
  type SqlBool,
  sql,
} from "kysely";
import { Queries } from "./queries.ts";
import { firstPiece } from "./remains.ts";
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
      .where("id", "in", this.lockedTasks(taskIds).where("receivedAt", "=", 0))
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

  /**
   * Removes those that may go, and leaves their logs and mirrors to be cleared. It skips what
   * another node has locked: that is doing the same work, or the next sweep will.
   */
  async removeTasks(expiry: Expiry, taskIds: readonly string[]): Promise<number> {
    const result = await this.db
      .deleteFrom("tasks")
      .where("id", "in", this.lockedTasks(taskIds, "skip"))
      .where((row) => mayGo(row, expiry))
      // Its files in S3 go next, and a crash would not bring those back.
      .where(this.adapter.durably())
      .executeTakeFirst();
    return Number(result.numDeletedRows);
  }

  /** Some of those that are old enough. */
  async removeReplies({ agent, endedBefore, sentBefore }: Expiry): Promise<number> {
    const old = this.db
      .selectFrom("replies")
      .where("agent", "=", agent)
      .where("createdAt", "<", Math.min(endedBefore, sentBefore))
      .where((row) => row.not(hasFilesInUse("replies")));
    const result = await this.db
      .deleteFrom("replies")
      .where(firstPiece(old, ["id"]))
      .where(this.adapter.durably())
      .executeTakeFirst();
    return Number(result.numDeletedRows);
  }
}

function mayGo(row: ExpressionBuilder<Tables, "tasks">, expiry: Expiry): Expression<SqlBool> {
  const { and, or, not, exists, selectFrom } = row;
  const files = selectFrom("blobs").select("blobs.id").whereRef("blobs.ownerId", "=", "tasks.id");
  const received = [
    row("receivedAt", ">", 0),
    or([row("receivedAt", "<", expiry.linkedBefore), not(exists(files))]),
  ];

  return and([
    row("sentAt", "<", expiry.sentBefore),
    not(or(reasonsToStay(row))),
    ...(expiry.onlyIfReceived ? received : []),
  ]);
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
  return [exists(liveParent), exists(liveChild), exists(undelivered), hasFilesInUse("tasks")];
}

/** A live task may hold the files of its conversation, which it is given no copies of. */
function hasFilesInUse(table: "tasks" | "replies"): Expression<SqlBool> {
  const { and, exists, selectFrom } = expressionBuilder<Tables>();
  const its = (column: string): Expression<string> => sql.ref(`${table}.${column}`);
  const files = selectFrom("blobs").select("blobs.id").where("blobs.ownerId", "=", its("id"));
  const reader = selectFrom("tasks as reader")
    .select("reader.id")
    .where("reader.contextId", "=", its("contextId"))
    .where("reader.owner", "=", its("owner"))
    .where("reader.agent", "=", its("agent"))
    .where("reader.dueAt", "is not", null);
  return and([exists(files), exists(reader)]);
}
