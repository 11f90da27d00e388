import type { Kysely } from "kysely";
import type { Adapter } from "./adapter.ts";
import type { Tables } from "./rows.ts";

/** A group of queries that are written once and run on every database. */
export abstract class Queries {
  protected readonly adapter: Adapter;
  protected readonly db: Kysely<Tables>;

  constructor(adapter: Adapter) {
    this.adapter = adapter;
    this.db = adapter.db;
  }
}
