import { createReadStream } from "node:fs";
import type { Command } from "commander";
import type { LastingLocation } from "../archive/database.ts";
import type { ImportKey } from "../archive/import.ts";
import { LonghaulError } from "../protocol/errors.ts";
import { chosenStore, fileName, finish, type StoreFlags, storeCommand } from "./whole-store.ts";

export function addImport(program: Command): void {
  storeCommand(program, "import")
    .description("fill an empty store from an export")
    .argument("[file]", "the export, or - for standard input", fileName, "-")
    .option("--key-file <file>", "the exported store's key file (default: use LONGHAUL_SECRET)")
    .action(run);
}

async function run(file: string, flags: StoreFlags & { keyFile?: string }): Promise<void> {
  const isPiped = file === "-";
  if (isPiped && process.stdin.isTTY) {
    throw new LonghaulError("INVALID_OPTION", "There is nothing to import", {
      hint: "Name a file, or pipe one in",
    });
  }
  const { importStore } = await import("../archive/import.ts");
  const { ExportReader } = await import("../archive/reader.ts");

  const { location, secret } = await chosenStore(flags);
  const key = await chosenKey(location, secret, flags.keyFile);
  const reader = isPiped
    ? new ExportReader(process.stdin, "standard input")
    : new ExportReader(createReadStream(file), file);
  const contents = await importStore(reader, location, key);

  const where = `into ${location.kind === "sqlite" ? location.path : location.name}`;
  finish("Imported", contents, where, key.advice);
}

/** A key that came in a file is left in one for a SQLite store. One from the environment is never written down. */
async function chosenKey(
  location: LastingLocation,
  configured: string | undefined,
  keyFile: string | undefined,
): Promise<ImportKey & { advice: string }> {
  const { readKeyFile } = await import("../archive/key.ts");
  const { findSecret, keyFileOf } = await import("../server/key.ts");
  const keepIn = location.kind === "sqlite" ? keyFileOf(location.path) : undefined;
  const advice = keepIn
    ? `Its key is in ${keepIn}`
    : `Serve it with LONGHAUL_SECRET set to the text of ${keyFile}`;

  if (keyFile !== undefined) {
    const secret = readKeyFile(keyFile);
    if (secret !== undefined) return { secret, source: keyFile, keepIn, advice };
    throw new LonghaulError("MISSING_SECRET", "There is no file where --key-file points");
  }

  // A store in memory has no key file to fall back on.
  const given = findSecret({ kind: "memory" }, configured);
  if (!given && keepIn) return { secret: findSecret(location), source: keepIn, advice };
  const source = configured ? "`secret` in the options file" : "LONGHAUL_SECRET";
  return { secret: given, source, advice: `Serve it with the same ${source}` };
}
