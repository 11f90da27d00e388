import type { Command } from "commander";
import { chosenStore, fileName, finish, type StoreFlags, storeCommand } from "./whole-store.ts";

export function addBackup(program: Command): void {
  storeCommand(program, "backup")
    .description("copy a SQLite store and its key file, while it is being served or not")
    .argument("<file>", "the copy to make; its key goes in FILE.key", fileName)
    .action(run);
}

async function run(file: string, flags: StoreFlags): Promise<void> {
  const { backUp } = await import("../archive/backup.ts");
  const { keyFileOf } = await import("../server/key.ts");

  const { hasKey, ...contents } = await backUp(
    (await chosenStore(flags)).location,
    file,
    keyFileOf,
  );
  const key = hasKey
    ? `Its key is in ${keyFileOf(file)}`
    : "The store's key is not in a key file, so the copy needs the same LONGHAUL_SECRET";
  finish("Backed up", contents, `to ${file}`, key);
}
