import { sql } from "kysely";
import type { TaskState } from "../protocol/types.ts";
import { Queries } from "./queries.ts";
import { flagSql, type Norms, oneIf } from "./survey.ts";

export interface Period {
  since: number;
  until: number;
  bucketMs: number;
}

/** The tasks of one agent that ended in one state, in one bucket. */
export interface EndedGroup {
  agent: string;
  state: TaskState;
  bucket: number;
  tasks: number;
  totalMs: number;
  maxMs: number;
  cost: number | null;
}

export interface LiveGroup {
  agent: string;
  state: TaskState;
  tasks: number;
  stuck: number;
  stranded: number;
}

export interface OutboxStanding {
  /** Webhooks that are owed something, and are still tried. */
  pending: number;
  /** Since when the one that is furthest behind has been failing or due. */
  behindSince: number | null;
  givenUp: number;
}

/** Totals, for plots and metrics. */
export class StatisticQueries extends Queries {
  ended({ since, until, bucketMs }: Period): Promise<EndedGroup[]> {
    return this.scanner
      .selectFrom("tasks")
      .select([
        "agent",
        "state",
        // Literals, so that the division is a whole one on every database.
        sql<number>`(status_at - ${sql.lit(since)}) / ${sql.lit(bucketMs)}`.as("bucket"),
        sql<number>`count(*)`.as("tasks"),
        sql<number>`sum(status_at - created_at)`.as("totalMs"),
        sql<number>`max(status_at - created_at)`.as("maxMs"),
        sql<number | null>`sum(cost)`.as("cost"),
      ])
      .where("statusAt", ">=", since)
      .where("statusAt", "<", until)
      .where("dueAt", "is", null)
      .where("parentId", "is", null)
      .groupBy(["bucket", "agent", "state"])
      .execute();
  }

  live(norms: Norms): Promise<LiveGroup[]> {
    const { stuck, stranded } = flagSql(norms);
    return this.scanner
      .selectFrom("tasks")
      .select([
        "agent",
        "state",
        sql<number>`count(*)`.as("tasks"),
        sql<number>`sum(${oneIf(stuck)})`.as("stuck"),
        sql<number>`sum(${oneIf(stranded)})`.as("stranded"),
      ])
      .where("dueAt", "is not", null)
      .groupBy(["agent", "state"])
      .execute();
  }

  outbox(): Promise<OutboxStanding> {
    const count = sql<number>`count(*)`.as("pending");
    const givenUp = this.db.selectFrom("webhooks").select(count).where("gaveUpAt", "is not", null);
    return this.db
      .selectFrom("webhooks")
      .select([
        count,
        sql<number | null>`min(coalesce(failing_since, due_at))`.as("behindSince"),
        sql<number>`${givenUp}`.as("givenUp"),
      ])
      .where("dueAt", "is not", null)
      .executeTakeFirstOrThrow();
  }
}
