import type { Compilable, CompiledQuery, Kysely, SelectQueryBuilder } from "kysely";
import type { Adapter } from "./adapter.ts";
import type { Tables } from "./rows.ts";

/** Stands for an argument while a query is built. */
class Blank {
  readonly place: number;

  constructor(place: number) {
    this.place = place;
  }
}

/** A group of queries that are written once and run on every database. */
export abstract class Queries {
  protected readonly adapter: Adapter;
  protected readonly db: Kysely<Tables>;

  constructor(adapter: Adapter) {
    this.adapter = adapter;
    this.db = adapter.db;
  }

  /** For a read that may walk many rows. */
  protected get scanner(): Kysely<Tables> {
    return this.adapter.scanner?.() ?? this.db;
  }

  /** The ids of these tasks, locked in the order in which commits lock them, so that the two cannot deadlock. */
  protected lockedTasks(
    ids: readonly string[],
    mode: "wait" | "skip" = "wait",
  ): SelectQueryBuilder<Tables, "tasks", { id: string }> {
    return this.db
      .selectFrom("tasks")
      .select("id")
      .where(this.adapter.isAnyOf("id", ids))
      .orderBy("id")
      .modifyEnd(this.adapter.locking(mode));
  }

  /**
   * Builds a query once, for those that every request makes: building takes longer than running.
   * `build` must pass its arguments on as values, without looking at them.
   */
  protected prepared<Args extends (string | number)[], Row>(
    build: (...args: Args) => Compilable<Row>,
  ): (...args: Args) => Promise<Row[]> {
    let compiled: CompiledQuery<Row> | undefined;
    return async (...args) => {
      compiled ??= build(...(args.map((_, place) => new Blank(place)) as never)).compile();
      const { sql, query, queryId } = compiled;
      const parameters = compiled.parameters.map((value) =>
        value instanceof Blank ? args[value.place] : value,
      );
      return (await this.db.executeQuery<Row>({ sql, query, queryId, parameters })).rows;
    };
  }
}
