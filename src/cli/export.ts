import type { Command } from "commander";
import { LonghaulError } from "../protocol/errors.ts";
import { chosenStore, fileName, finish, type StoreFlags, storeCommand } from "./whole-store.ts";

export function addExport(program: Command): void {
  storeCommand(program, "export")
    .description("write a snapshot of a store, for `longhaul import`")
    .argument("[file]", "the file to make, or - for standard output", fileName, "-")
    .action(run);
}

async function run(file: string, flags: StoreFlags): Promise<void> {
  const isPiped = file === "-";
  if (isPiped && process.stdout.isTTY) {
    throw new LonghaulError("INVALID_OPTION", "An export is not written to a terminal", {
      hint: "Name a file, or pipe it",
    });
  }
  const { exportToFile, exportToStream } = await import("../archive/export.ts");

  const { location } = await chosenStore(flags);
  const contents = isPiped
    ? await exportToStream(location, process.stdout)
    : await exportToFile(location, file);
  const where = `to ${isPiped ? "standard output" : file}`;
  finish("Exported", contents, where, "The store's key is not in the export, and import needs it");
}
