import { sql } from "kysely";
import { Queries } from "./queries.ts";
import type { WebhookRow } from "./rows.ts";

export type WebhookKey = Pick<WebhookRow, "taskId" | "id">;

/** Narrows a set of webhooks by whichever of these it has. */
export type WebhookFilter = Partial<WebhookKey & Pick<WebhookRow, "origin">>;

/** Push configurations, as callers and operators see them. A commit is what adds one. */
export class WebhookQueries extends Queries {
  ofTask(taskId: string): Promise<WebhookRow[]> {
    return this.db
      .selectFrom("webhooks")
      .selectAll()
      .where("taskId", "=", taskId)
      .orderBy("id")
      .execute();
  }

  async remove({ taskId, id }: WebhookKey): Promise<void> {
    await this.db
      .deleteFrom("webhooks")
      .where("taskId", "=", taskId)
      .where("id", "=", id)
      .where(this.adapter.durably())
      .execute();
  }

  /** In the order of their keys, which is that of their tasks' creation. */
  givenUp(limit: number, after?: WebhookKey): Promise<WebhookRow[]> {
    let query = this.db.selectFrom("webhooks").selectAll().where("gaveUpAt", "is not", null);
    if (after) query = query.where(sql<boolean>`(task_id, id) > (${after.taskId}, ${after.id})`);
    return query.orderBy("taskId").orderBy("id").limit(limit).execute();
  }

  /** Makes those that were given up due again, and counts them. */
  async redrive(filter: WebhookFilter): Promise<number> {
    let update = this.db
      .updateTable("webhooks")
      .set({ gaveUpAt: null, failures: 0, failingSince: null, dueAt: this.adapter.now() })
      .where("gaveUpAt", "is not", null)
      .where(this.adapter.durably());
    for (const column of ["taskId", "id", "origin"] as const) {
      const value = filter[column];
      if (value !== undefined) update = update.where(column, "=", value);
    }
    return Number((await update.executeTakeFirst()).numUpdatedRows);
  }
}
