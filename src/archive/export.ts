import type { Writable } from "node:stream";
import { promisify } from "node:util";
import {
  type Contents,
  contentsOf,
  type Database,
  keyRecordOf,
  type LastingLocation,
  readStore,
} from "./database.ts";
import { Checksum, type Entry, type Header, VERSION } from "./format.ts";
import { cannotWrite, createFile } from "./new-file.ts";
import { quoted, tablesOf, toJson } from "./tables.ts";

const WRITE_LENGTH: number = 256 * 1024;

export function exportToFile(location: LastingLocation, path: string): Promise<Contents> {
  return createFile(path, (file) => exportStore(location, path, (text) => file.appendFile(text)));
}

export function exportToStream(location: LastingLocation, output: Writable): Promise<Contents> {
  // The write in flight is rejected with the same error.
  output.on("error", () => {});
  return exportStore(location, "the export", promisify<string, void>(output.write.bind(output)));
}

function exportStore(
  location: LastingLocation,
  name: string,
  write: (text: string) => Promise<void>,
): Promise<Contents> {
  return readStore(location, async (database) => {
    const contents = await contentsOf(database);
    const checksum = new Checksum();
    let text = "";
    for await (const entry of entriesOf(database)) {
      text += checksum.lineOf(entry);
      if (text.length < WRITE_LENGTH && !("counts" in entry)) continue;

      await write(text).catch((error) => Promise.reject(cannotWrite(name, error)));
      text = "";
    }
    return contents;
  });
}

async function* entriesOf(database: Database): AsyncGenerator<Header | Entry> {
  const tables = await tablesOf(database);
  yield {
    longhaul: "export",
    version: VERSION,
    storeFormat: database.format,
    keyRecord: await keyRecordOf(database),
    exportedAt: new Date().toISOString(),
  };

  const counts: Record<string, number> = {};
  for (const [table, kinds] of tables) {
    const columns = [...kinds.keys()];
    yield { table, columns };

    let count = 0;
    const select = `SELECT ${columns.map(quoted)} FROM ${quoted(table)}`;
    for await (const row of database.stream(select)) {
      yield { row: row.map(toJson) };
      count++;
    }
    counts[table] = count;
  }
  yield { counts };
}
