import { type AliasedRawBuilder, type RawBuilder, type SelectQueryBuilder, sql } from "kysely";
import { Queries } from "./queries.ts";
import type { Tables, TaskRow, WebhookRow } from "./rows.ts";
import type { WebhookKey } from "./webhooks.ts";

/** The webhooks of one agent that go to one origin. Each lane has its own queue. */
export type Lane = Pick<WebhookRow, "agent" | "origin">;

/** A webhook, with what its delivery must know of its task. */
export type Delivery = WebhookRow & Pick<TaskRow, "state" | "partialArtifacts">;

/** What came of one try. */
export interface Progress
  extends WebhookKey,
    Pick<
      WebhookRow,
      "holder" | "version" | "delivered" | "failures" | "failingSince" | "proven" | "attempts"
    > {
  /** Keeps the lease if more is owed, releases it until so many milliseconds on, or gives up. */
  next: "keep" | number | "give up";
}

/** The outbox: webhooks as due rows, claimed with a lease. */
export class DeliveryQueries extends Queries {
  /**
   * Each lane that is owed anything, with the milliseconds until its first webhook is due. It hops
   * through the index from origin to origin, so one origin's backlog costs the others nothing.
   */
  async lanes(agents: readonly string[]): Promise<(Lane & { wait: number })[]> {
    if (agents.length === 0) return [];

    const owed = this.db
      .selectFrom("webhooks")
      .where("agent", "=", sql.ref<string>("lanes.agent"))
      .where("dueAt", "is not", null)
      .limit(sql.lit(1));
    const origin = sql.ref<string>("lanes.origin");
    const first = owed.select("origin").orderBy("origin");
    const dueAt = owed.select("dueAt").where("origin", "=", origin).orderBy("dueAt");
    const names = sql.join(agents.map((agent) => sql`(${agent})`));

    const { rows } = await sql<Lane & { wait: number }>`
      with recursive lanes (agent, origin) as (
        select agent, ${first} from (select column1 as agent from (values ${names}) as names) as lanes
        union all
        select agent, ${first.where("origin", ">", origin)} from lanes where origin is not null
      )
      select agent, origin, ${dueAt} - ${this.adapter.now()} as wait
      from lanes where origin is not null order by wait`.execute(this.db);
    return rows;
  }

  /** Takes the webhooks that have been due longest in each lane. Two nodes never take the same one. */
  claim(
    shares: readonly (Lane & { limit: number })[],
    holder: string,
    leaseMs: number,
  ): Promise<Delivery[]> {
    const now = this.adapter.now();
    const due = shares.map(({ agent, origin, limit }) =>
      this.#unlocked()
        .where("agent", "=", agent)
        .where("origin", "=", origin)
        .where("dueAt", "<=", now)
        .orderBy("dueAt")
        .limit(limit),
    );
    const all = sql.join(
      due.map((share) => sql`select * from ${share} as share`),
      sql` union all `,
    );

    // Materialised, because a subquery that is run again could take more rows than the limit.
    return this.db
      .with(
        (cte) => cte("due").materialized(),
        () => sql`(${all})`,
      )
      .updateTable("webhooks")
      .set({
        holder,
        dueAt: sql`${now} + ${leaseMs}`,
        horizon: sql`case when delivered < horizon then horizon else ${this.#ofTask("generation")} end`,
      })
      .where(sql<boolean>`(task_id, id) in (select task_id, id from due)`)
      .where(this.adapter.durably())
      .returningAll()
      .returning(this.#taskColumns())
      .$castTo<Delivery>()
      .execute();
  }

  /** A row that is locked is being recorded, which renews it or ends its lease. */
  async renew(held: readonly WebhookRow[], leaseMs: number): Promise<void> {
    const taskIds = held.map(({ taskId }) => taskId);
    const holders = held.map(({ holder }) => holder as string);
    const rows = this.#unlocked()
      .where(this.adapter.isAnyOf("taskId", taskIds))
      .where(this.adapter.isAnyOf("holder", holders));

    await this.db
      .updateTable("webhooks")
      .set({ dueAt: sql`${this.adapter.now()} + ${leaseMs}` })
      .where(sql<boolean>`(task_id, id) in ${rows}`)
      .execute();
  }

  /**
   * Records tries, and gives the rows whose claims still stood, as they now are.
   *
   * A commit wakes only idle webhooks, so none may go idle on a stale view of its task. The tasks
   * are therefore locked first, in the order in which commits lock them: either this sees a
   * commit's events, or that commit sees the idle row.
   */
  record(tries: readonly Progress[], leaseMs: number): Promise<Delivery[]> {
    const now = this.adapter.now();
    const taskIds = tries.map(({ taskId }) => taskId);
    const heads = this.lockedTasks(taskIds)
      .clearSelect()
      .select(["id as headId", "generation as head"]);

    const isOwed = sql`new_delivered < head`;
    const keeps = sql`(${isOwed} and keep = 1)`;
    // A webhook that was given again meanwhile does not inherit the failure of its old self.
    const unlessReplaced = (
      value: RawBuilder<unknown>,
      otherwise: RawBuilder<unknown>,
    ): RawBuilder<never> =>
      sql`case when version = old_version then ${value} else ${otherwise} end`;

    return this.db
      .with(
        (cte) => cte("heads").materialized(),
        () => heads,
      )
      .with(`tries(${TRY_COLUMNS})`, () => sql<never>`(values ${sql.join(tries.map(tryRow))})`)
      .updateTable("webhooks")
      .from(["heads", "tries"])
      .set({
        delivered: sql`new_delivered`,
        proven: sql`new_proven`,
        attempts: sql`new_attempts`,
        horizon: sql`case when ${keeps} and new_delivered >= horizon then head else horizon end`,
        holder: sql`case when ${keeps} then holder end`,
        dueAt: sql`${now} + case when ${keeps} then ${leaseMs}
          when ${isOwed} then ${unlessReplaced(sql`delay`, sql`0`)} end`,
        failures: unlessReplaced(sql`new_failures`, sql`0`),
        failingSince: unlessReplaced(sql`new_failing_since`, sql`null`),
        gaveUpAt: unlessReplaced(sql`case when delay is null then ${now} end`, sql`null`),
      })
      .where(
        sql<boolean>`task_id = try_task_id and id = try_id and holder = old_holder and head_id = task_id`,
      )
      .where(this.adapter.durably())
      .returningAll()
      .returning(this.#taskColumns())
      .$castTo<Delivery>()
      .execute();
  }

  #unlocked(): SelectQueryBuilder<Tables, "webhooks", WebhookKey> {
    return this.db
      .selectFrom("webhooks")
      .select(["taskId", "id"])
      .modifyEnd(this.adapter.locking("skip"));
  }

  #ofTask(column: keyof TaskRow): RawBuilder<unknown> {
    const task = this.db.selectFrom("tasks").where("id", "=", sql.ref<string>("taskId"));
    return sql`${task.select(column)}`;
  }

  #taskColumns(): AliasedRawBuilder<unknown, string>[] {
    return (["state", "partialArtifacts"] as const).map((name) => this.#ofTask(name).as(name));
  }
}

const TRY_COLUMNS =
  "tryTaskId, tryId, oldHolder, oldVersion, newDelivered, newFailures, newFailingSince, newProven, newAttempts, keep, delay" as const;

function tryRow({ next, ...row }: Progress): RawBuilder<unknown> {
  const whole = (value: number | null): RawBuilder<number> => sql`cast(${value} as bigint)`;
  const delay = next === "give up" ? null : next === "keep" ? 0 : next;
  return sql`(${row.taskId}, ${row.id}, ${row.holder}, ${whole(row.version)}, ${whole(row.delivered)},
    ${whole(row.failures)}, ${whole(row.failingSince)}, ${row.proven}, ${row.attempts},
    ${whole(next === "keep" ? 1 : 0)}, ${whole(delay)})`;
}
