import { type SelectQueryBuilder, sql } from "kysely";
import type { TaskState } from "../protocol/types.ts";
import { type AccountRange, type Queue, unstarted } from "./leases.ts";
import { Queries } from "./queries.ts";
import type { Tables, TaskRow } from "./rows.ts";

const LIVE_STATES: readonly TaskState[] = [
  "TASK_STATE_SUBMITTED",
  "TASK_STATE_WORKING",
  "TASK_STATE_INPUT_REQUIRED",
  "TASK_STATE_AUTH_REQUIRED",
];

/** What a caller is using, for its limits. */
export class AccountQueries extends Queries {
  /** The unfinished tasks of one owner, and of those in a range, but for strangers'. */
  async liveTasks(agent: string, owner: string, [from, before]: AccountRange): Promise<number> {
    // By state, and in two parts, so that the index skips the owner's finished tasks.
    const live = this.#countOf(agent)
      .where("state", "in", LIVE_STATES)
      // No other owner has any, and asking means reading the rows.
      .$if(owner === "", (query) => query.where("network", "is", null));
    const parts = await live
      .where("owner", "=", owner)
      .unionAll(live.where("owner", ">=", from).where("owner", "<", before))
      .execute();
    return parts.reduce((sum, { count }) => sum + count, 0);
  }

  /** The unfinished tasks of the strangers in a range of networks. */
  async liveTasksFrom(agent: string, [from, before]: AccountRange): Promise<number> {
    const { count } = await this.#countOf(agent)
      .where("network", ">=", from)
      .where("network", "<", before)
      .where("dueAt", "is not", null)
      .executeTakeFirstOrThrow();
    return count;
  }

  /** Whose the tasks are that have been accepted and not started. */
  waitingTasks(queue: Queue): Promise<(Pick<TaskRow, "owner" | "network"> & { count: number })[]> {
    // Grouped apart, or the planner would walk an index of all tasks for the sake of its order.
    return this.db
      .with(
        (cte) => cte("waiting").materialized(),
        () => unstarted(this.adapter, queue).select(["owner", "network"]),
      )
      .selectFrom("waiting")
      .select(["owner", "network", sql<number>`count(*)`.as("count")])
      .groupBy(["owner", "network"])
      .execute();
  }

  #countOf(agent: string): SelectQueryBuilder<Tables, "tasks", { count: number }> {
    return this.db
      .selectFrom("tasks")
      .select(sql<number>`count(*)`.as("count"))
      .where("agent", "=", agent);
  }
}
