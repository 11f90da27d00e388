#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command } from "commander";
import { explain } from "../protocol/errors.ts";
import { addBackup } from "./backup.ts";
import { addExport } from "./export.ts";
import { addImport } from "./import.ts";
import { addServe } from "./serve.ts";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

const program: Command = new Command("longhaul")
  .description("A durable runtime for long-running A2A tasks")
  .version(version)
  // The value of a misspelt option may be a URL with a password in it.
  .configureOutput({
    outputError: (text, write) => write(text.replace(/(unknown option '[^=']*)=.*'/, "$1'")),
  });
addServe(program);
addBackup(program);
addExport(program);
addImport(program);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`longhaul: ${explain(error).replace(/\s*\n\s*/g, " ")}`);
  process.exit(1);
}
