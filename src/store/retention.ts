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

/** Removing a row costs about as much as freeing this many bytes. */
const ROW_BYTES: number = 8 * 1024;
const MAX_WEIGHED_ROWS: number = 1000;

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

  /** Those that nothing needs any more, with roughly how many bytes would go with each. Least first. */
  removable(expiry: Expiry, taskIds: readonly string[]): Promise<{ id: string; bytes: number }[]> {
    return this.db
      .selectFrom("tasks")
      .select("id")
      .select(sql<number>`${this.#bytesIn("events")} + ${this.#bytesIn("checkpoints")}`.as("bytes"))
      .where(this.adapter.isAnyOf("id", taskIds))
      .where((row) => mayGo(row, expiry))
      .orderBy("bytes")
      .execute();
  }

  /** Removes those that still may go. A trigger takes their other rows in the same statement. */
  async removeTasks(expiry: Expiry, taskIds: readonly string[]): Promise<number> {
    const result = await this.db
      .deleteFrom("tasks")
      .where("id", "in", this.#locked(taskIds))
      .where((row) => mayGo(row, expiry))
      .executeTakeFirst();
    return Number(result.numDeletedRows);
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

  /** Of a task and its mirrors. It stops counting once the answer is sure to be large. */
  #bytesIn(table: "events" | "checkpoints"): Expression<unknown> {
    const id = sql.ref<string>("tasks.id");
    const family = this.db
      .selectFrom("tasks as child")
      .select("child.id")
      .where("child.parentId", "=", id)
      .unionAll(sql<{ id: string }>`select ${id}`);
    const rows = this.db
      .selectFrom(table)
      .select(sql<number>`octet_length(payload) + ${sql.lit(ROW_BYTES)}`.as("bytes"))
      .where("taskId", "in", family)
      .limit(sql.lit(MAX_WEIGHED_ROWS));
    return sql`(select coalesce(sum(bytes), 0) from ${rows} as weighed)`;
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
  return [exists(liveParent), exists(liveChild), exists(undelivered)];
}
