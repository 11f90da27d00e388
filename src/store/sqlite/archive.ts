import { existsSync, rmSync } from "node:fs";
import Sqlite, { type Database, type Statement } from "better-sqlite3";
import { LonghaulError } from "../../protocol/errors.ts";
import { openFile } from "./file.ts";
import { checkFormat } from "./migrations.ts";

/** Indexes are filled in no order, so an import revisits their pages. */
const IMPORT_CACHE_KIB: number = 64 * 1024;

/** A whole SQLite store inside one transaction, to be copied out or filled. */
class SqliteArchive {
  readonly name: string;
  readonly format: number;
  readonly #db: Database;

  constructor(db: Database) {
    this.name = db.name;
    this.format = checkFormat(db);
    this.#db = db;
  }

  async columns(): Promise<unknown[][]> {
    return this.query(`SELECT t.name, c.name, lower(c.type)
      FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
      WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' AND t.name <> 'tallies'
      ORDER BY t.name, c.cid`);
  }

  async query(text: string): Promise<unknown[][]> {
    const statement = this.#db.prepare<[], unknown[]>(text);
    if (statement.reader) return statement.raw().all();
    statement.run();
    return [];
  }

  stream(text: string): Iterable<unknown[]> {
    return this.#db.prepare<[], unknown[]>(text).raw().iterate();
  }

  async insert(into: string, rows: readonly unknown[][]): Promise<void> {
    let statement: Statement | undefined;
    for (const row of rows) {
      statement ??= this.#db.prepare(`INSERT INTO ${into} VALUES (${row.map(() => "?")})`);
      statement.run(row);
    }
  }

  now(): string {
    return `${Date.now()}`;
  }

  /** Opening the file for writing took the lock that a server would hold. */
  async excludeServers(): Promise<void> {}
}

/** One snapshot, beside a server or not. Undefined if there is no store. */
export function readSqlite<T>(
  path: string,
  work: (archive: SqliteArchive) => Promise<T>,
): Promise<T | undefined> {
  return reading(path, (db) => work(new SqliteArchive(db.exec("BEGIN"))));
}

/**
 * Copies one snapshot into an empty file, and says whether there was a store. SQLite's backup API
 * would start again at each write by the server, and would copy deleted rows too.
 */
export async function copySqlite(path: string, destination: string): Promise<boolean> {
  const copy = async (db: Database): Promise<object> =>
    db.prepare("VACUUM INTO ?").run(destination);
  return (await reading(path, copy)) !== undefined;
}

/** Commits if `work` succeeds. If not, a file that was made for it is removed again. */
export async function fillSqlite<T>(
  path: string,
  work: (archive: SqliteArchive) => Promise<T>,
): Promise<T> {
  const isNew = !existsSync(path);
  const { db, close } = openFile(path);
  try {
    db.pragma(`cache_size = -${IMPORT_CACHE_KIB}`);
    const result = await work(new SqliteArchive(db.exec("BEGIN IMMEDIATE")));
    db.exec("COMMIT");
    close();
    return result;
  } catch (error) {
    // The lock goes last, so that no server opens the file as it is being removed.
    db.close();
    if (isNew) rmSync(path);
    close();
    if (isNew) rmSync(`${path}.lock`);
    throw explainFailure(error, `Cannot write to the store ${path}`);
  }
}

async function reading<T>(
  path: string,
  work: (db: Database) => Promise<T>,
): Promise<T | undefined> {
  if (!existsSync(path)) return undefined;
  let db: Database | undefined;
  try {
    db = new Sqlite(path, { readonly: true });
    return checkFormat(db) === 0 ? undefined : await work(db);
  } catch (error) {
    throw explainFailure(error, `Cannot copy the store ${path}`);
  } finally {
    db?.close();
  }
}

function explainFailure(error: unknown, what: string): LonghaulError {
  if (error instanceof LonghaulError) return error;
  return new LonghaulError("STORE_UNUSABLE", `${what}: ${(error as Error).message}`, {
    cause: error,
  });
}
