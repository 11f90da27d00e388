import { sql } from "kysely";
import type { TaskState } from "../protocol/types.ts";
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
}
