import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import { exportToFile } from "../../src/archive/export.ts";
import { Checksum } from "../../src/archive/format.ts";
import { importStore } from "../../src/archive/import.ts";
import { ExportReader } from "../../src/archive/reader.ts";
import { parseLocation } from "../../src/store/location.ts";
import { startServer } from "../support/server.ts";
import { TEST_SECRET } from "../support/stores.ts";
import { scene } from "./scene.ts";

/** A user with `all.jsonl`, the export of a store that has two tasks. */
export async function withExport() {
  const user = scene();
  const { server, wire, store } = await startServer(() => "é 語 🚚");
  for (const text of ["one", "two"]) await wire.send(text);
  await server.close();
  await exportToFile(parseLocation(store), user.file("all.jsonl"));
  const text = readFileSync(user.file("all.jsonl"), "utf8");
  return { user, store, text, lines: text.trimEnd().split("\n") };
}

export function importChunks(chunks, store) {
  const reader = new ExportReader(Readable.from(chunks, { objectMode: false }), "the file");
  return importStore(reader, parseLocation(store), { secret: TEST_SECRET });
}

export const importLines = (lines, store) => importChunks([lines.join("\n")], store);

/** An export that was edited by a program which knows the checksum. */
export function rewritten(lines, place, change) {
  const checksum = new Checksum();
  return lines.map((line, index) => {
    const { crc: _, ...entry } = JSON.parse(line);
    return checksum.lineOf(index === place ? change(entry) : entry).trim();
  });
}
