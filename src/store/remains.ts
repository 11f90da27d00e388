import { type Expression, type SelectQueryBuilder, type SqlBool, sql } from "kysely";
import { Queries } from "./queries.ts";
import type { Tables } from "./rows.ts";

/** A statement that deletes holds up other writes, and on SQLite every request, while it runs. */
const PIECE_ROWS: number = 1000;
const PIECE_BYTES: number = 8 * 1000 * 1000;
const PIECE_TASKS: number = 100;

/**
 * What removed tasks leave behind. A task's own row goes first, so it is gone for everyone at
 * once; its log and mirrors, which may be of any size, follow a piece at a time.
 */
export class RemainsQueries extends Queries {
  /** False if there was nothing to clear. Any node may take it up, after a crash or beside another. */
  async clearPiece(): Promise<boolean> {
    const all = this.db.selectFrom("removedTasks").select("id");
    const ids = (await all.orderBy("id").limit(PIECE_TASKS).execute()).map(({ id }) => id);
    if (ids.length === 0) return false;

    // Each statement asks again, since an id that another node has cleared may be in use again.
    const belongs = (column: string): Expression<SqlBool> =>
      sql`${this.adapter.isAnyOf(column, ids)} and exists ${all.where("id", "=", sql.ref<string>(column))}`;

    const mirrors = this.db
      .selectFrom("tasks")
      .select("id")
      .where(belongs("tasks.parentId"))
      .limit(PIECE_TASKS)
      .modifyEnd(this.adapter.locking("skip"));
    await this.db
      .deleteFrom("tasks")
      .where("id", "in", mirrors)
      .where(this.adapter.durably())
      .execute();

    for (const [table, place] of [
      ["events", "generation"],
      ["checkpoints", "version"],
    ] as const) {
      const rows = this.db.selectFrom(table).where(belongs(`${table}.taskId`));
      await this.db
        .deleteFrom(table)
        .where(firstPiece(rows, ["taskId", place]))
        .execute();
    }

    await this.#forgetCleared(ids);
    return true;
  }

  /** A task must not be created with this id meanwhile: it would inherit the remains, and go with them. */
  async areLeftOf(taskId: string): Promise<boolean> {
    const left = await this.db
      .selectFrom("removedTasks")
      .select("id")
      .where((row) => row("id", "=", taskId).or("parentId", "=", taskId))
      .limit(1)
      .execute();
    return left.length > 0;
  }

  async #forgetCleared(ids: readonly string[]): Promise<void> {
    const none = (table: keyof Tables, column: string): Expression<SqlBool> => {
      const rows = this.db
        .selectFrom(table)
        .selectAll()
        .where(sql.ref(`${table}.${column}`), "=", sql.ref("removedTasks.id"));
      return sql`not exists ${rows}`;
    };

    await this.db
      .deleteFrom("removedTasks")
      .where(this.adapter.isAnyOf("id", ids))
      .where(none("tasks", "parentId"))
      .where(none("events", "taskId"))
      .where(none("checkpoints", "taskId"))
      .execute();
  }
}

/** True of as many of `rows` as one statement should delete, and of one at least. */
export function firstPiece<Table extends "events" | "checkpoints" | "replies">(
  rows: SelectQueryBuilder<Tables, Table, object>,
  primaryKey: readonly string[],
): Expression<SqlBool> {
  const key = sql.join(primaryKey.map((column) => sql.ref(column)));
  const sizes = rows.select(sql`${key}, octet_length(payload)`.as("bytes")).limit(PIECE_ROWS);
  return sql`(${key}) in (
    select ${key} from (
      select ${key}, sum(bytes) over (rows unbounded preceding) - bytes as start from ${sizes} as sizes
    ) as offsets where start < ${PIECE_BYTES})`;
}
