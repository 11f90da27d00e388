import { type RawBuilder, type SelectQueryBuilder, sql } from "kysely";
import type { Adapter } from "./adapter.ts";
import { Queries } from "./queries.ts";
import type { Tables, TaskRow } from "./rows.ts";

/** The live tasks of one revision of one agent. */
export interface Queue {
  agent: string;
  revision: string;
}

/** The bounds, in byte order, of some strangers' networks or of other callers' owners. */
export type AccountRange = readonly [from: string, before: string];

export interface Claim extends Queue {
  holder: string;
  leaseMs: number;
  limit: number;
  /** Only tasks whose crash count, with the lease that has just run out, is in this range. */
  crashes: readonly [min: number, max: number];
  /** Leaves the leases that have run out to their holders, who may yet renew them. */
  onlyUnheld?: boolean;
  /** The accounts whose tasks are passed over. */
  except?: readonly AccountRange[];
}

/** Tasks that have been accepted, and wait for a node. */
export function unstarted(
  adapter: Adapter,
  { agent, revision }: Queue,
): SelectQueryBuilder<Tables, "tasks", object> {
  return adapter.db
    .selectFrom("tasks")
    .where("agent", "=", agent)
    .where("revision", "=", revision)
    .where("dueAt", "<=", adapter.now())
    .where("state", "=", sql.lit("TASK_STATE_SUBMITTED"));
}

export class LeaseQueries extends Queries {
  /** Takes the tasks that have been due longest. Two nodes never take the same one. */
  claim(claim: Claim): Promise<TaskRow[]> {
    const now = this.adapter.now();
    const crashes: RawBuilder<number> = sql`crashes + case when holder is null then 0 else 1 end`;
    const { except = [] } = claim;

    const due = this.#live(claim)
      .select("id")
      .$if(except.length > 0, (query) => query.where(outside(except)))
      .where("dueAt", "<=", now)
      // After an outage, a claim could otherwise start steps ahead of the sweep that fails the task.
      .where(sql<boolean>`(deadline_at is null or deadline_at > ${now})`)
      .where(sql<boolean>`${crashes} between ${claim.crashes[0]} and ${claim.crashes[1]}`)
      // Implied by the range, but it is what picks the index of those few tasks.
      .$if(claim.crashes[0] > 1, (query) => query.where(sql<boolean>`crashes > 0`))
      .$if(claim.onlyUnheld === true, (query) => query.where("holder", "is", null))
      .orderBy("dueAt")
      .limit(claim.limit)
      .modifyEnd(this.adapter.locking("skip"));

    // Materialised, because a subquery that is run again could take more rows than the limit.
    return this.db
      .with(
        (cte) => cte("due").materialized(),
        () => due,
      )
      .updateTable("tasks")
      .set({
        crashes,
        lifetime: sql`case when holder is null then lifetime else due_at - claimed_at end`,
        recoveries: sql`case when holder is null then recoveries
          else coalesce(recoveries, '') || cast(${now} as bigint) || ':' || (crashes + 1) || ' ' end`,
        holder: claim.holder,
        epoch: sql`epoch + 1`,
        version: sql`version + 1`,
        claimedAt: now,
        dueAt: sql`${now} + ${claim.leaseMs}`,
      })
      .where("id", "in", (query) => query.selectFrom("due").select("id"))
      .where(this.adapter.durably())
      .returningAll()
      .execute();
  }

  /**
   * Gives those of the tasks that the holder still had. They are named, so that a lease which its
   * node does not know it has runs out.
   */
  async renew(holder: string, taskIds: readonly string[], leaseMs: number): Promise<string[]> {
    const held = this.lockedTasks(taskIds).where("holder", "=", holder);
    const renewed = await this.db
      .updateTable("tasks")
      .set({ dueAt: sql`${this.adapter.now()} + ${leaseMs}` })
      .where("id", "in", held)
      .returning("id")
      .execute();
    return renewed.map(({ id }) => id);
  }

  /** Milliseconds until the next task is due: 0 or less if one is, undefined if none is live. */
  async untilDue(queue: Queue): Promise<number | undefined> {
    const next = await this.#live(queue)
      .select(sql<number>`due_at - ${this.adapter.now()}`.as("wait"))
      .orderBy("dueAt")
      .limit(1)
      .executeTakeFirst();
    return next?.wait;
  }

  /** How many accepted tasks have not started. */
  async backlog(queue: Queue): Promise<number> {
    const { count } = await unstarted(this.adapter, queue)
      .select(sql<number>`count(*)`.as("count"))
      .executeTakeFirstOrThrow();
    return count;
  }

  /** Every queue that has live tasks, with their number. */
  queues(): Promise<(Queue & { tasks: number })[]> {
    return this.db
      .selectFrom("tasks")
      .select(["agent", "revision", sql<number>`count(*)`.as("tasks")])
      .where("dueAt", "is not", null)
      .groupBy(["agent", "revision"])
      .execute();
  }

  #live({ agent, revision }: Queue): SelectQueryBuilder<Tables, "tasks", object> {
    return this.db
      .selectFrom("tasks")
      .where("agent", "=", agent)
      .where("revision", "=", revision)
      .where("dueAt", "is not", null);
  }
}

/** Joined by halves, since SQLite refuses a chain of a thousand conditions as too deep. */
function outside(ranges: readonly AccountRange[]): RawBuilder<boolean> {
  const half = Math.floor(ranges.length / 2);
  if (half > 0) return sql`(${outside(ranges.slice(0, half))} and ${outside(ranges.slice(half))})`;
  const [from, before] = ranges[0] as AccountRange;
  return sql`(coalesce(network, owner) < ${from} or coalesce(network, owner) >= ${before})`;
}
