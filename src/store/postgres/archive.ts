import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { LonghaulError } from "../../protocol/errors.ts";
import type { PostgresLocation } from "../location.ts";
import { commitFunction, DURABLY, NOW } from "./commit.ts";
import { withClient } from "./connection.ts";
import { migrate } from "./migrations.ts";
import { UNHURRIED } from "./session.ts";

/** Long enough for a node to look for due tasks several times. */
const WATCH_MS: number = 1500;
const WATCH_EVERY_MS: number = 50;

/** A whole PostgreSQL store inside one transaction, to be copied out or filled. */
class PostgresArchive {
  readonly name: string;
  readonly format: number;
  readonly #client: pg.Client;

  constructor(client: pg.Client, name: string, format: number) {
    this.name = name;
    this.format = format;
    this.#client = client;
  }

  /** From the catalogue, since `information_schema` would hide a table that this role cannot read. */
  columns(): Promise<unknown[][]> {
    return this.query(`SELECT relname, attname, format_type(atttypid, NULL)
      FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
      WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relname <> 'format'
        AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
      ORDER BY relname, attnum`);
  }

  async query(text: string): Promise<unknown[][]> {
    return (await this.#client.query({ text, rowMode: "array" })).rows;
  }

  /**
   * Holds the server back by not reading its socket. A cursor would fetch a number of rows,
   * however large each is.
   */
  async *stream(text: string): AsyncGenerator<unknown[]> {
    const socket = this.#client.connection.stream;
    const rows = new Readable({ objectMode: true, highWaterMark: 1, read: () => socket.resume() });
    this.#client
      .query(new pg.Query({ text, rowMode: "array" } as pg.QueryArrayConfig))
      .on("row", (row) => rows.push(row) || socket.pause())
      .on("error", (error) => rows.destroy(error))
      .on("end", () => rows.push(null));
    yield* rows;
    socket.resume();
  }

  async insert(into: string, rows: readonly unknown[][]): Promise<void> {
    let place = 0;
    const values = rows.map((row) => `(${row.map(() => `$${++place}`)})`);
    await this.#client.query(`INSERT INTO ${into} VALUES ${values}`, rows.flat());
  }

  now(): string {
    return NOW;
  }

  /**
   * Nodes register nowhere, but each polls `tasks`, so one that is running soon queues for its
   * lock. One that starts from now on waits at `format` until the transaction ends.
   */
  async excludeServers(): Promise<void> {
    await this.query("LOCK TABLE format, tasks, settings");
    // A node records its key before it serves.
    if ((await this.query("SELECT FROM settings")).length === 0) return;

    const waiting = `SELECT FROM pg_locks JOIN pg_database ON pg_database.oid = database
      WHERE datname = current_database() AND relation = 'tasks'::regclass AND NOT granted`;
    for (let waited = 0; waited < WATCH_MS; waited += WATCH_EVERY_MS) {
      await sleep(WATCH_EVERY_MS);
      if ((await this.query(waiting)).length === 0) continue;
      throw new LonghaulError("STORE_IN_USE", `${this.name} is in use by a Longhaul server`, {
        hint: "Stop every node, import, and then start them",
      });
    }
  }
}

/** One snapshot, beside running nodes or not. Undefined if there is no store. */
export function readPostgres<T>(
  location: PostgresLocation,
  work: (archive: PostgresArchive) => Promise<T>,
): Promise<T | undefined> {
  return withClient(location, async (client) => {
    await client.query(`BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;
      SET LOCAL search_path = "${location.schema}"; ${UNHURRIED}`);
    // Qualified, so that a schema which this role may not use is an error and not an absence.
    const { rows } = await client.query("SELECT to_regclass($1)", [`"${location.schema}".format`]);
    return rows[0].to_regclass ? work(await archiveOf(client, location)) : undefined;
  });
}

/** Commits if `work` succeeds. If not, the connection ends, and the transaction with it. */
export function fillPostgres<T>(
  location: PostgresLocation,
  work: (archive: PostgresArchive) => Promise<T>,
): Promise<T> {
  return withClient(location, async (client) => {
    await migrate(client, location, commitFunction(location.schema));
    // The other end of a pipe may be slow.
    await client.query(UNHURRIED);
    const result = await work(await archiveOf(client, location));
    // Planned as the empty tables they were, the first queries would scan them.
    await client.query(`ANALYZE tasks; SELECT ${DURABLY}; COMMIT`);
    return result;
  });
}

async function archiveOf(client: pg.Client, location: PostgresLocation): Promise<PostgresArchive> {
  const { rows } = await client.query("SELECT version FROM format");
  return new PostgresArchive(client, location.name, rows[0].version);
}
