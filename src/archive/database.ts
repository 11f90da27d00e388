import { LonghaulError } from "../protocol/errors.ts";
import type { StoreLocation } from "../store/location.ts";
import { KEY_SETTING } from "../tasks/vault.ts";

/** A whole store inside one transaction. */
export interface Database {
  /** What to call it in messages. */
  readonly name: string;
  /** The number of migrations that it has had. */
  readonly format: number;
  /** A row for each column: its table, its name and its SQL type. */
  columns(): Promise<unknown[][]>;
  query(text: string): Promise<unknown[][]>;
  /** Holds only a few rows at a time. */
  stream(text: string): Iterable<unknown[]> | AsyncIterable<unknown[]>;
  /** `into` is a table with a list of its columns. */
  insert(into: string, rows: readonly unknown[][]): Promise<void>;
  /** The time that leases are measured by, in SQL. */
  now(): string;
  /** Throws if a server is running on the store, and keeps any other out until the end. */
  excludeServers(): Promise<void>;
}

/** What a user is told of a store that was copied. */
export interface Contents {
  tasks: number;
  /** Files whose bytes are not in the database, and so not in the copy. */
  filesInS3: number;
}

export type LastingLocation = Exclude<StoreLocation, { kind: "memory" }>;

type Work<T> = (database: Database) => Promise<T>;

/** Changes nothing, and holds up no server. Only the driver that is needed is loaded. */
export async function readStore<T extends object>(
  location: LastingLocation,
  work: Work<T>,
): Promise<T> {
  const result =
    location.kind === "postgres"
      ? await (await import("../store/postgres/archive.ts")).readPostgres(location, work)
      : await (await import("../store/sqlite/archive.ts")).readSqlite(location.path, work);
  if (!result) throw noStore(location);
  return result;
}

/** Creates the store as needed, and keeps what `work` writes only if it succeeds. */
export async function fillStore<T>(location: LastingLocation, work: Work<T>): Promise<T> {
  return location.kind === "postgres"
    ? (await import("../store/postgres/archive.ts")).fillPostgres(location, work)
    : (await import("../store/sqlite/archive.ts")).fillSqlite(location.path, work);
}

export function noStore(location: LastingLocation): LonghaulError {
  const place =
    location.kind === "sqlite"
      ? `at ${location.path}`
      : `in the schema ${location.schema} of ${location.name}`;
  return new LonghaulError("NO_STORE", `There is no Longhaul store ${place}`, {
    hint: "Give the --store that the server uses",
  });
}

export async function countRows(database: Database, from: string): Promise<number> {
  return (await database.query(`SELECT count(*) FROM ${from}`))[0]?.[0] as number;
}

export async function contentsOf(database: Database): Promise<Contents> {
  return {
    tasks: await countRows(database, "tasks"),
    filesInS3: await countRows(database, "blobs WHERE shelf <> 'database'"),
  };
}

/** What tells the store's key from others. Null if no server has ever started on it. */
export async function keyRecordOf(database: Database): Promise<string | null> {
  const rows = await database.query(`SELECT value FROM settings WHERE name = '${KEY_SETTING}'`);
  return (rows[0]?.[0] as string | undefined) ?? null;
}
