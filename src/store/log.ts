import { type Expression, type SqlBool, sql } from "kysely";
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
  readonly #events: (
    taskId: string,
    after: number,
    maxBytes: number,
    artifactsOnly: number,
  ) => Promise<StoredEvents[]> = this.prepared((taskId, after, maxBytes, artifactsOnly) => {
    const rows = this.db
      .selectFrom("events")
      .where("taskId", "=", taskId)
      .where("generation", ">", after)
      .where("artifactsOnly", "<=", artifactsOnly);

    // Sizes are summed first, so that no payload beyond the bound is ever loaded.
    const sizes = rows
      .where(this.#isNotRemoved(taskId))
      .select(["generation", "size"])
      .orderBy("generation")
      .limit(sql.lit(MAX_ROWS));
    const offsets = this.db
      .selectFrom(sizes.as("sizes"))
      .select(["generation", sql<number>`sum(size) over (order by generation) - size`.as("start")]);
    const last = this.db
      .selectFrom(offsets.as("offsets"))
      .select(sql<number>`max(generation)`.as("generation"))
      .where("start", "<", maxBytes);

    return rows
      .select(["generation", "payload"])
      .where("generation", "<=", last)
      .orderBy("generation");
  });

  readonly #checkpoints: LogQueries["checkpoints"] = this.prepared((taskId, after, upTo) =>
    this.db
      .selectFrom("checkpoints")
      .selectAll()
      .where("taskId", "=", taskId)
      .where("version", ">", after)
      .where("version", "<=", upTo)
      .where(this.#isNotRemoved(taskId))
      .orderBy("version"),
  );

  /** The next stretch of a task's log, in order. Empty at the end. */
  events(taskId: string, range: EventRange): Promise<StoredEvents[]> {
    return this.#events(taskId, range.after, range.maxBytes, range.skipArtifacts ? 0 : 1);
  }

  /** The checkpoints committed by versions above `after` and up to `upTo`, in order. */
  checkpoints(taskId: string, after: number, upTo: number): Promise<CheckpointsRow[]> {
    return this.#checkpoints(taskId, after, upTo);
  }

  secrets(taskId: string): Promise<SecretRow[]> {
    return this.db.selectFrom("secrets").selectAll().where("taskId", "=", taskId).execute();
  }

  /** Someone who found a task just before it was removed must not be given what is left of its log. */
  #isNotRemoved(taskId: string): Expression<SqlBool> {
    return sql`not exists ${this.db.selectFrom("removedTasks").select("id").where("id", "=", taskId)}`;
  }
}
