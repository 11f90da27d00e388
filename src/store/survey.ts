import { type RawBuilder, type SelectQueryBuilder, sql } from "kysely";
import { isTerminal } from "../protocol/states.ts";
import type { TaskState } from "../protocol/types.ts";
import type { Queue } from "./leases.ts";
import { Queries } from "./queries.ts";
import { TALLY_SPANS, type Tables, type TaskRow } from "./rows.ts";
import type { Position } from "./tasks.ts";

/** What makes a live task stand out. */
export interface Norms {
  /** A wait for a person is stuck if it began before this. */
  askedBefore: number;
  /** So is a task that has been due since before this. */
  dueBefore: number;
  /** A task of any other queue is stranded. */
  served: readonly Queue[];
}

export interface SurveyFilter {
  agent?: string;
  states?: readonly TaskState[];
  contextId?: string;
  /** A caller's id. */
  caller?: string;
  since?: number;
  until?: number;
  /** The start of an id. Nothing else finds a task that has a parent. */
  id?: string;
  flag?: keyof ReturnType<typeof flagSql>;
}

export type FlaggedRow = TaskRow & { isStuck: number; isStranded: number };

export type TaskMark = Pick<TaskRow, (typeof MARK)[number]>;

export interface Paging {
  limit: number;
  after?: Position;
  order: "asc" | "desc";
}

type Tasks<Row> = SelectQueryBuilder<Tables, "tasks", Row>;

const MARK = ["id", "generation", "version", "state", "statusAt", "parentId"] as const;
const OPENING_LENGTH: number = 2048;

/** Conditions on a live task. */
export function flagSql({
  askedBefore,
  dueBefore,
  served,
}: Norms): Record<"asking" | "stuck" | "stranded", RawBuilder<boolean>> {
  const queues = served.map(
    ({ agent, revision }) => sql`(agent = ${agent} and revision = ${revision})`,
  );
  return {
    asking: sql`question is not null`,
    stuck: sql`((question is not null and status_at < ${askedBefore}) or due_at < ${dueBefore})`,
    stranded: sql`not (${sql.join([sql`false`, ...queues], sql` or `)})`,
  };
}

/** 1 or 0. */
export function oneIf(condition: RawBuilder<unknown>): RawBuilder<number> {
  return sql`case when ${condition} then 1 else 0 end`;
}

/** Every caller's tasks, as an operator looks through them. */
export class SurveyQueries extends Queries {
  get(id: string, norms: Norms): Promise<FlaggedRow | undefined> {
    return flagged(this.db.selectFrom("tasks").where("id", "=", id), norms).executeTakeFirst();
  }

  page(filter: SurveyFilter, norms: Norms, { limit, after, order }: Paging): Promise<FlaggedRow[]> {
    const beyond = sql.raw(order === "asc" ? ">" : "<");
    let query = flagged(this.#matching(filter, norms), norms);
    if (after)
      query = query.where(sql<boolean>`(status_at, id) ${beyond} (${after.statusAt}, ${after.id})`);

    // Few tasks are live or match an id, and a sort of those beats a walk through all the rest.
    const isNarrow = isLiveOnly(filter) || filter.id !== undefined;
    return query
      .orderBy(isNarrow ? sql`status_at + 0` : sql`status_at`, order)
      .orderBy("id", order)
      .limit(limit)
      .execute();
  }

  async count(filter: SurveyFilter, norms: Norms): Promise<number> {
    const { count } = await this.#matching(filter, norms)
      .select(sql<number>`count(*)`.as("count"))
      .executeTakeFirstOrThrow();
    return count;
  }

  countByState(filter: SurveyFilter, norms: Norms): Promise<{ state: TaskState; count: number }[]> {
    const { agent, contextId, caller, since, until, id, flag, states } = filter;
    if ([contextId, caller, since, until, id, flag, states].every((each) => each === undefined)) {
      return this.scanner
        .selectFrom("tallies")
        .select(["state", sql<number>`sum(tasks)`.as("count")])
        .where("span", "=", TALLY_SPANS[0])
        .where("isChild", "=", 0)
        .$if(agent !== undefined, (query) => query.where("agent", "=", agent as string))
        .groupBy("state")
        .execute();
    }

    return this.#matching(filter, norms)
      .select(["state", sql<number>`count(*)`.as("count")])
      .groupBy("state")
      .execute();
  }

  /** The start of each task's first event, however large that is. */
  async openings(ids: readonly string[]): Promise<Map<string, string>> {
    // As bytes: a PostgreSQL database in SQL_ASCII may cut a character, and then refuses to send it.
    const start = this.adapter.bytesOf(sql`substr(payload, 1, ${sql.lit(OPENING_LENGTH)})`);
    const first = this.db
      .selectFrom("events")
      .select(start.as("opening"))
      .where("taskId", "=", sql.ref<string>("tasks.id"))
      .orderBy("events.generation")
      .limit(1);
    const rows = await this.db
      .selectFrom("tasks")
      .select(["id", first.as("opening")])
      .where(this.adapter.isAnyOf("id", ids))
      .execute();
    return new Map(rows.map(({ id, opening }) => [id, Buffer.from(opening ?? []).toString()]));
  }

  marks(ids: readonly string[]): Promise<TaskMark[]> {
    return this.db
      .selectFrom("tasks")
      .select(MARK)
      .where(this.adapter.isAnyOf("id", ids))
      .execute();
  }

  /** Tasks that have had a status or a claim from `since` on, or are held. */
  active(since: number, limit: number): Promise<TaskMark[]> {
    const tasks = this.db.selectFrom("tasks").select(MARK);
    const claimed = tasks
      .where("dueAt", "is not", null)
      .where((row) => row("holder", "is not", null).or("claimedAt", ">=", since))
      .where("statusAt", "<", since);
    return tasks.where("statusAt", ">=", since).unionAll(claimed).limit(limit).execute();
  }

  #matching(filter: SurveyFilter, norms: Norms): Tasks<object> {
    const { agent, states, contextId, caller, since, until, id, flag } = filter;
    let query = this.scanner.selectFrom("tasks");
    if (id === undefined) query = query.where("parentId", "is", null);
    else query = query.where("id", ">=", id).where("id", "<", `${id}~`);

    if (agent !== undefined) query = query.where("agent", "=", agent);
    if (states !== undefined) query = query.where("state", "in", states);
    if (contextId !== undefined) query = query.where("contextId", "=", contextId);
    if (since !== undefined) query = query.where("statusAt", ">=", since);
    if (until !== undefined) query = query.where("statusAt", "<", until);
    if (flag !== undefined) query = query.where(flagSql(norms)[flag]);
    if (isLiveOnly(filter)) query = query.where("dueAt", "is not", null);
    // An owner is an id, then perhaps a control character and a scheme or a tenant.
    // A caller who was not authenticated owns nothing, and has no claim but an id.
    if (caller !== undefined) {
      query = query.where((row) =>
        row
          .and([row("owner", ">=", caller), row("owner", "<", `${caller} `)])
          .or("caller", "=", JSON.stringify({ id: caller })),
      );
    }
    return query;
  }
}

function isLiveOnly({ states, flag }: SurveyFilter): boolean {
  return flag !== undefined || (states !== undefined && !states.some(isTerminal));
}

function flagged(tasks: Tasks<object>, norms: Norms): Tasks<FlaggedRow> {
  const { stuck, stranded } = flagSql(norms);
  return tasks
    .selectAll()
    .select(oneIf(sql`due_at is not null and ${stuck}`).as("isStuck"))
    .select(oneIf(sql`due_at is not null and ${stranded}`).as("isStranded"));
}
