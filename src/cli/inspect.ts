import type { Command } from "commander";
import { runServer, type ServerFlags, withServerFlags } from "./server-flags.ts";

/** Its own port and store, so that it can run beside the server that it looks at. */
const DEFAULTS = { port: 4101, store: "sqlite:.longhaul/inspector.db" } as const;

export function addInspect(program: Command): void {
  withServerFlags(program.command("inspect"), DEFAULTS)
    .description("open the dashboard on any A2A agents")
    .argument("[agents...]", "their URLs, or their cards'; more can be added on the page")
    .action((inspect: string[], flags: ServerFlags) =>
      runServer([], { ...DEFAULTS, ...flags }, () => ({
        inspect,
        agents: [],
        gateway: undefined,
        retention: [],
      })),
    );
}
