import type { Command } from "commander";
import type { Config } from "../server/options.ts";
import { runServer, type ServerFlags, withServerFlags } from "./server-flags.ts";

const DEFAULTS: Config = { port: 4101, store: "sqlite:.longhaul/inspector.db" };

/** It takes none of these from the server whose options it finds, so that it can run beside it. */
const NOT_SHARED: readonly string[] = [
  "agents",
  "gateway",
  "retention",
  "host",
  "publicUrl",
  "grpcPort",
  "grpcAddress",
  "grpcTls",
] satisfies (keyof Config)[];

export function addInspect(program: Command): void {
  withServerFlags(program.command("inspect"), DEFAULTS)
    .description("open the dashboard on any A2A agents")
    .argument("[agents...]", "their URLs, or their cards'; more can be added on the page")
    .addHelpText("after", "Here, only flags set the addresses, the ports and the store.")
    .action(run);
}

function run(inspect: string[], flags: ServerFlags): Promise<void> {
  return runServer(undefined, flags, (config) => {
    const shared = Object.entries(config).filter(([name]) => !NOT_SHARED.includes(name));
    return { ...Object.fromEntries(shared), ...DEFAULTS, inspect };
  });
}
