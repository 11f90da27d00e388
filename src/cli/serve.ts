import type { Command } from "commander";
import { runServer, type ServerFlags, withServerFlags } from "./server-flags.ts";

export function addServe(program: Command): void {
  withServerFlags(program.command("serve"))
    .description("serve agents over A2A")
    .argument("[files...]", ".ts, .js or .mjs files that each default-export an agent")
    .action((files: string[], flags: ServerFlags) => runServer(files, flags));
}
