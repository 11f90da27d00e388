import { type SelectQueryBuilder, sql } from "kysely";
import { TASK_STATES } from "../protocol/states.ts";
import type { TaskState } from "../protocol/types.ts";
import { Queries } from "./queries.ts";
import { TALLY_SPANS, type Tables, type TaskRow } from "./rows.ts";

/** Whose tasks, on which agent. */
export interface Scope {
  owner: string;
  agent: string;
}

export interface TaskFilter extends Scope {
  contextId?: string;
  state?: TaskState;
  /** Includes the boundary. */
  statusSince?: number;
}

/** A place in a list that is ordered newest status first. */
export type Position = Pick<TaskRow, "statusAt" | "id">;

export type TaskVersion = Pick<TaskRow, "id" | "version" | "generation">;

type Count = SelectQueryBuilder<Tables, "tasks" | "tallies", { count: number }>;

export class TaskQueries extends Queries {
  readonly #byId: (id: string) => Promise<TaskRow[]> = this.prepared((id) =>
    this.db.selectFrom("tasks").selectAll().where("id", "=", id),
  );

  async get(id: string): Promise<TaskRow | undefined> {
    return (await this.#byId(id))[0];
  }

  page(filter: TaskFilter, limit: number, after?: Position): Promise<TaskRow[]> {
    let query = this.#matching(filter).selectAll();
    if (after)
      query = query.where(sql<boolean>`(status_at, id) < (${after.statusAt}, ${after.id})`);
    return query.orderBy("statusAt", "desc").orderBy("id", "desc").limit(limit).execute();
  }

  /** Whole hours, then whole short spans, then single rows. In one statement, so that they agree. */
  async count(filter: TaskFilter): Promise<number> {
    const { contextId, statusSince } = filter;
    const [long, short] = TALLY_SPANS;
    const start = (span: number): number => Math.ceil(Math.max(statusSince ?? 0, 1) / span) * span;
    const rows = (): Count => this.#matching(filter).select(sql<number>`count(*)`.as("count"));

    let parts: Count[] = [this.#tallied(filter, long)];
    if (contextId !== undefined) parts = [rows()];
    else if (statusSince !== undefined) {
      parts = [
        this.#tallied(filter, long).where("statusAt", ">=", start(long)),
        this.#tallied(filter, short)
          .where("statusAt", ">=", start(short))
          .where("statusAt", "<", start(long)),
        rows().where("statusAt", "<", start(short)),
      ];
    }
    const total = sql<number>`${sql.join(parts, sql` + `)}`.as("count");
    return (await this.db.selectNoFrom(total).executeTakeFirstOrThrow()).count;
  }

  inContext({ owner, agent }: Scope, contextId: string): Promise<TaskRow[]> {
    return this.#matching({ owner, agent, contextId }).selectAll().execute();
  }

  versions(ids: readonly string[]): Promise<TaskVersion[]> {
    return this.db
      .selectFrom("tasks")
      .select(["id", "version", "generation"])
      .where(this.adapter.isAnyOf("id", ids))
      .execute();
  }

  /** Live tasks that have a deadline, the nearest first. */
  nearestDeadlines(limit: number): Promise<TaskRow[]> {
    return this.db
      .selectFrom("tasks")
      .selectAll()
      .where("deadlineAt", "is not", null)
      .where("dueAt", "is not", null)
      .orderBy("deadlineAt")
      .limit(limit)
      .execute();
  }

  #tallied({ owner, agent, state }: TaskFilter, span: number): Count {
    const states = state === undefined ? TASK_STATES : [state];
    return (
      this.db
        .selectFrom("tallies")
        .select(sql<number>`coalesce(sum(tasks), 0)`.as("count"))
        .where("span", "=", sql.lit(span))
        .where("owner", "=", owner)
        .where("agent", "=", agent)
        // Every state is named, so that the index can be entered by time.
        .where("state", "in", states)
    );
  }

  #matching(filter: TaskFilter): SelectQueryBuilder<Tables, "tasks", object> {
    const { owner, agent, contextId, state, statusSince } = filter;
    let query = this.db.selectFrom("tasks").where("owner", "=", owner).where("agent", "=", agent);
    if (contextId !== undefined) query = query.where("contextId", "=", contextId);
    if (state !== undefined) query = query.where("state", "=", state);
    // SQLite has no index without the state, and takes the newest of each.
    else if (contextId === undefined) query = query.where("state", "in", TASK_STATES);
    // A status with no time is stored as 0, and never matches.
    if (statusSince !== undefined) query = query.where("statusAt", ">=", Math.max(statusSince, 1));
    return query;
  }
}
