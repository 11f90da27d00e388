#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { explain } from "../protocol/errors.ts";
import { withVersion } from "./invocation.ts";
import { isUsageError, refuseUsage } from "./session/failure.ts";

type AddCommand = (program: Command) => void;

/** Only the command that was named is loaded, so a client command never loads the server. */
const COMMANDS: ReadonlyMap<string, () => Promise<AddCommand>> = new Map([
  ["serve", async () => (await import("./serve.ts")).addServe],
  ["send", async () => (await import("./send/send.ts")).addSend],
  ["task", async () => (await import("./task/task.ts")).addTask],
  ["card", async () => (await import("./card/get.ts")).addCard],
  ["config", async () => (await import("./config/show.ts")).addConfig],
  ["backup", async () => (await import("./backup.ts")).addBackup],
  ["export", async () => (await import("./export.ts")).addExport],
  ["import", async () => (await import("./import.ts")).addImport],
]);

const program: Command = withVersion(new Command("longhaul"))
  .description("A durable runtime for long-running A2A tasks, and a client for any A2A agent")
  // Otherwise `--text -v` would print the version.
  .enablePositionalOptions()
  .exitOverride()
  .configureOutput({ outputError: () => {} });

try {
  const named = COMMANDS.get(process.argv[2] ?? "");
  for (const load of named ? [named] : COMMANDS.values()) (await load())(program);
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError && /help|version/.test(error.code)) {
    // Help that nobody asked for stands in for a missing command.
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else if (isUsageError(error)) {
    process.exitCode = refuseUsage(error);
  } else {
    console.error(`longhaul: ${explain(error).replace(/\s*\n\s*/g, " ")}`);
    process.exit(1);
  }
}
