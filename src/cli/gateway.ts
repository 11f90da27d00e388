import type { Command } from "commander";
import type { GatewayOptions } from "../delegation/gateway/routes.ts";
import {
  numeric,
  repeatable,
  runServer,
  type ServerFlags,
  withServerFlags,
} from "./server-flags.ts";

type Flags = ServerFlags & Omit<GatewayOptions, "to">;

export function addGateway(program: Command): void {
  const command = program
    .command("gateway")
    .description("stand in front of other A2A agents, and make their tasks durable")
    .argument("<agents...>", "their URLs, or names from the config's remotes")
    .option(
      "--mode <mode>",
      "each: serve every one; failover: try them in turn; gather: ask them all (default: each)",
    )
    .option(
      "--retries <count>",
      "how many more times to try an agent whose task failed (default: 0)",
      numeric,
    )
    .option(
      "--approve <name>",
      "ask a person before this agent or skill is called (repeatable)",
      repeatable,
    )
    .option("--timeout <duration>", "for an agent's work, not counting questions (default: 24h)")
    .option("--question-timeout <duration>", "how long a question may wait (default: 24h)");
  withServerFlags(command).action(run);
}

function run(to: string[], flags: Flags): Promise<void> {
  const { mode, retries, approve = [], timeout, questionTimeout, ...server } = flags;
  const given = Object.entries({ mode, retries, timeout, questionTimeout }).filter(
    ([, value]) => value !== undefined,
  );

  return runServer([], server, ({ gateway, ...config }) => ({
    ...config,
    gateway: {
      ...gateway,
      ...Object.fromEntries(given),
      to,
      approve: [...(gateway?.approve ?? []), ...approve],
    },
  }));
}
