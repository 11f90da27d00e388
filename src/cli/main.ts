#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { explain } from "../protocol/errors.ts";
import { withVersion } from "./invocation.ts";
import { isUsageError, problemIn, refuseUsage } from "./session/failure.ts";

type Commands = Readonly<Record<string, () => Promise<(program: Command) => void>>>;

/** These set up or run a server, or work on its store. Any failure of theirs is one line, and exit code 1. */
const SERVER_COMMANDS: Commands = {
  init: async () => (await import("./init/init.ts")).addInit,
  serve: async () => (await import("./serve.ts")).addServe,
  gateway: async () => (await import("./gateway.ts")).addGateway,
  inspect: async () => (await import("./inspect.ts")).addInspect,
  backup: async () => (await import("./backup.ts")).addBackup,
  export: async () => (await import("./export.ts")).addExport,
  import: async () => (await import("./import.ts")).addImport,
};

/** These call an agent, and fail as the A2A CLI specification says. */
const CLIENT_COMMANDS: Commands = {
  send: async () => (await import("./send/send.ts")).addSend,
  task: async () => (await import("./task/task.ts")).addTask,
  card: async () => (await import("./card/get.ts")).addCard,
  config: async () => (await import("./config/show.ts")).addConfig,
};

const program: Command = withVersion(new Command("longhaul"))
  .description("A durable runtime for long-running A2A tasks, and a client for any A2A agent")
  // Otherwise `--text -v` would print the version.
  .enablePositionalOptions()
  .exitOverride()
  .configureOutput({ outputError: () => {} });

const name: string = process.argv[2] ?? "";
const commands: Commands = { ...SERVER_COMMANDS, ...CLIENT_COMMANDS };

try {
  // Only the command that was named is loaded, so a client command never loads the server.
  for (const [each, load] of Object.entries(commands)) {
    if (each === name || !Object.hasOwn(commands, name)) (await load())(program);
  }
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError && /help|version/.test(error.code)) {
    // Help that nobody asked for stands in for a missing command.
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else if (isUsageError(error) && !Object.hasOwn(SERVER_COMMANDS, name)) {
    process.exitCode = refuseUsage(error);
  } else {
    const problem = error instanceof CommanderError ? problemIn(error) : explain(error);
    console.error(`longhaul: ${problem.replace(/\s*\n\s*/g, " ")}`);
    process.exit(1);
  }
}
