import type { Command } from "commander";
import { runServer, type ServerFlags, withServerFlags } from "./server-flags.ts";

/** Its own addresses and store, so that it can run beside the server whose options it finds. */
const DEFAULTS = {
  port: 4101,
  store: "sqlite:.longhaul/inspector.db",
  host: undefined,
  publicUrl: undefined,
  grpcPort: undefined,
  grpcAddress: undefined,
} as const;

export function addInspect(program: Command): void {
  withServerFlags(program.command("inspect"), DEFAULTS)
    .description("open the dashboard on any A2A agents")
    .argument("[agents...]", "their URLs, or their cards'; more can be added on the page")
    .addHelpText("after", "Here, only flags set the addresses, the ports and the store.")
    .action((inspect: string[], flags: ServerFlags) =>
      runServer(undefined, { ...DEFAULTS, ...flags }, () => ({
        inspect,
        agents: [],
        gateway: undefined,
        retention: [],
        ...(flags.grpcPort === undefined && { grpcTls: undefined }),
      })),
    );
}
