#!/usr/bin/env node
import { createRequire } from "node:module";
import { Command } from "commander";
import { explain } from "../protocol/errors.ts";
import { addServe } from "./serve.ts";

const { version } = createRequire(import.meta.url)("../../package.json") as { version: string };

const program: Command = new Command("longhaul")
  .description("A durable runtime for long-running A2A tasks")
  .version(version);
addServe(program);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`longhaul: ${explain(error).replace(/\s*\n\s*/g, " ")}`);
  process.exit(1);
}
