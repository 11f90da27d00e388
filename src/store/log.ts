import { sql } from "kysely";
import { Queries } from "./queries.ts";
import type { CheckpointsRow, EventsRow, SecretRow } from "./rows.ts";

export type StoredEvents = Pick<EventsRow, "generation" | "payload">;

export interface EventRange {
  /** Rows that hold an event numbered above this. */
  after: number;
  /** No row is added once the result is this large; there is always at least one. */
  maxBytes: number;
  skipArtifacts?: boolean;
}

const MAX_ROWS: number = 1000;

export class LogQueries extends Queries {
  /** The next stretch of a task's log, in order. Empty at the end. */
  events(taskId: string, range: EventRange): Promise<StoredEvents[]> {
    let rows = this.db
      .selectFrom("events")
      .where("taskId", "=", taskId)
      .where("generation", ">", range.after);
    if (range.skipArtifacts) rows = rows.where("artifactsOnly", "=", 0);

    // Sizes are summed first, so that no payload beyond the bound is ever loaded.
    const sizes = rows.select(["generation", "size"]).orderBy("generation").limit(MAX_ROWS);
    const offsets = this.db
      .selectFrom(sizes.as("sizes"))
      .select(["generation", sql<number>`sum(size) over (order by generation) - size`.as("start")]);
    const last = this.db
      .selectFrom(offsets.as("offsets"))
      .select(sql<number>`max(generation)`.as("generation"))
      .where("start", "<", range.maxBytes);

    return rows
      .select(["generation", "payload"])
      .where("generation", "<=", last)
      .orderBy("generation")
      .execute();
  }

  /** The checkpoints committed by versions above `after` and up to `upTo`, in order. */
  checkpoints(taskId: string, after: number, upTo: number): Promise<CheckpointsRow[]> {
    return this.db
      .selectFrom("checkpoints")
      .selectAll()
      .where("taskId", "=", taskId)
      .where("version", ">", after)
      .where("version", "<=", upTo)
      .orderBy("version")
      .execute();
  }

  secrets(taskId: string): Promise<SecretRow[]> {
    return this.db.selectFrom("secrets").selectAll().where("taskId", "=", taskId).execute();
  }
}
