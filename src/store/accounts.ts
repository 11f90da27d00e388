import { sql } from "kysely";
import type { TaskState } from "../protocol/types.ts";
import { type Queue, unstarted } from "./leases.ts";
import { Queries } from "./queries.ts";

const LIVE_STATES: readonly TaskState[] = [
  "TASK_STATE_SUBMITTED",
  "TASK_STATE_WORKING",
  "TASK_STATE_INPUT_REQUIRED",
  "TASK_STATE_AUTH_REQUIRED",
];

/** What a caller is using, for its limits. */
export class AccountQueries extends Queries {
  /** The unfinished tasks of one owner, and of those in a range. */
  async liveTasks(agent: string, owner: string, [from, before]: [string, string]): Promise<number> {
    // By state, and in two parts, so that the index skips the owner's finished tasks.
    const live = this.db
      .selectFrom("tasks")
      .select(sql<number>`count(*)`.as("count"))
      .where("agent", "=", agent)
      .where("state", "in", LIVE_STATES);
    const parts = await live
      .where("owner", "=", owner)
      .unionAll(live.where("owner", ">=", from).where("owner", "<", before))
      .execute();
    return parts.reduce((sum, { count }) => sum + count, 0);
  }

  /** Whose the tasks are that have been accepted and not started. */
  waitingTasks(queue: Queue): Promise<{ owner: string; count: number }[]> {
    // Grouped apart, or the planner would walk an index of all tasks for the sake of its order.
    return this.db
      .with(
        (cte) => cte("waiting").materialized(),
        () => unstarted(this.adapter, queue).select("owner"),
      )
      .selectFrom("waiting")
      .select(["owner", sql<number>`count(*)`.as("count")])
      .groupBy("owner")
      .execute();
  }
}
