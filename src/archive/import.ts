import { LonghaulError } from "../protocol/errors.ts";
import {
  type Contents,
  contentsOf,
  countRows,
  type Database,
  fillStore,
  type LastingLocation,
} from "./database.ts";
import { isKeyOf, readKeyFile } from "./key.ts";
import { createKeyFile } from "./new-file.ts";
import type { ExportReader } from "./reader.ts";
import { SAME_VERSION, TableWriter } from "./table-writer.ts";
import { quoted, type Tables, tablesOf } from "./tables.ts";

export interface ImportKey {
  secret: string | undefined;
  /** Where the secret came from, for messages. */
  source: string;
  /** A key file to leave the secret in, for the new store's server. */
  keepIn?: string;
}

/** Fills an empty store from an export, in one transaction. */
export async function importStore(
  reader: ExportReader,
  location: LastingLocation,
  key: ImportKey,
): Promise<Contents> {
  const header = await reader.header();
  checkKey(header.keyRecord, key);
  const keepKey = planKeyFile(key);

  return fillStore(location, async (database) => {
    if (header.storeFormat !== database.format) {
      const formats = `${header.storeFormat}, and this Longhaul's is ${database.format}`;
      throw reader.fault(`the exported store's format is ${formats}`, SAME_VERSION);
    }
    const tables = await tablesOf(database);
    // Asked before the lock too, so that a store in service is not held up by a mistaken import.
    await refuseData(database, tables);
    await database.excludeServers();
    await refuseData(database, tables);

    await database.query("DELETE FROM settings");
    await copyRows(reader, database, tables);
    await releaseLeases(database, tables);
    // Before the commit, or a power cut could leave the store without its key.
    await keepKey?.();
    return contentsOf(database);
  });
}

function checkKey(record: string | null, { secret, source }: ImportKey): void {
  if (record === null || (secret && isKeyOf(record, secret))) return;
  const hint =
    "Set LONGHAUL_SECRET as the exported store's server had it; if it had none, " +
    "pass the file beside its database, as in --key-file .longhaul/tasks.db.key";
  throw secret === undefined
    ? new LonghaulError("MISSING_SECRET", "The export needs the key of its store", { hint })
    : new LonghaulError("WRONG_SECRET", `${source} is not the key of the exported store`, { hint });
}

/** Another key that is in the way may be the only one to some other export, so it is never replaced. */
function planKeyFile({ secret, keepIn }: ImportKey): (() => Promise<void>) | undefined {
  if (!secret || !keepIn) return undefined;
  const present = readKeyFile(keepIn);
  if (present === undefined) return () => createKeyFile(keepIn, secret);
  if (present === secret) return undefined;
  throw new LonghaulError("FILE_EXISTS", `${keepIn} already holds another key`, {
    hint: "Import into a new path with --store sqlite:PATH",
  });
}

/** Settings do not count: a server that started and was never used leaves some. */
async function refuseData(database: Database, tables: Tables): Promise<void> {
  for (const table of tables.keys()) {
    if (table === "settings") continue;
    if ((await database.query(`SELECT 1 FROM ${quoted(table)} LIMIT 1`)).length === 0) continue;
    throw new LonghaulError("STORE_NOT_EMPTY", `${database.name} already holds data`, {
      hint: "Import into a new store: another file for SQLite, or ?schema=NAME for PostgreSQL",
    });
  }
}

async function copyRows(reader: ExportReader, database: Database, tables: Tables): Promise<void> {
  let writer: TableWriter | undefined;
  for (;;) {
    const entry = await reader.entry();
    if ("row" in entry) {
      if (!writer) throw reader.fault("the row belongs to no table");
      await writer.add(entry.row);
      continue;
    }
    await writer?.flush();
    if ("counts" in entry) return checkCounts(reader, database, tables, entry.counts);
    writer = new TableWriter(database, tables, reader, entry);
  }
}

async function checkCounts(
  reader: ExportReader,
  database: Database,
  tables: Tables,
  counts: Record<string, number>,
): Promise<void> {
  for (const table of tables.keys()) {
    const [stated, found] = [counts[table] ?? 0, await countRows(database, quoted(table))];
    if (found !== stated) throw reader.fault(`${table} should have ${stated} rows, not ${found}`);
  }
}

/** As a clean shutdown hands them back: due at once, and counted as no crash. */
async function releaseLeases(database: Database, tables: Tables): Promise<void> {
  for (const [table, columns] of tables) {
    if (!columns.has("holder") || !columns.has("due_at")) continue;
    await database.query(`UPDATE ${quoted(table)} SET holder = NULL, due_at = ${database.now()}
      WHERE holder IS NOT NULL AND due_at IS NOT NULL`);
  }
}
