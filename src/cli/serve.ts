import type { Command } from "commander";
import type { Config } from "../server/options.ts";
import type { Server } from "../server/serve.ts";
import { banner } from "./banner.ts";

type Flags = Pick<Config, "port" | "host" | "store" | "publicUrl" | "lease" | "log"> & {
  config?: string;
};

export function addServe(program: Command): void {
  program
    .command("serve")
    .description("serve agents over A2A")
    .argument("[files...]", ".ts, .js or .mjs files that each default-export an agent")
    .option("--port <number>", "port to listen on (default: 4100)", Number)
    .option("--host <address>", "address to listen on (default: 127.0.0.1)")
    .option("--store <url>", "sqlite:PATH or memory (default: sqlite:.longhaul/tasks.db)")
    .option("--public-url <url>", "the address that callers use, behind a proxy")
    .option("--lease <duration>", "how long a dead node keeps its tasks (default: 10s)")
    .option("--log <level>", "debug, info, warn, error or silent (default: info)")
    .option("--config <file>", "options file (default: longhaul.config.ts, if there is one)")
    .action(run);
}

async function run(files: string[], { config: configFile, ...flags }: Flags): Promise<void> {
  // Loaded here, so that no other command pays for the server.
  const { loadAgent, loadConfig } = await import("./load.ts");
  const { serve } = await import("../server/serve.ts");

  const config = await loadConfig(configFile);
  const agents = [];
  for (const file of files) agents.push(await loadAgent(file));
  const server = await serve({
    ...config,
    ...flags,
    agents: [...agents, ...(config.agents ?? [])],
  });

  superviseProcess(server);
  console.log(banner(server));
}

function superviseProcess(server: Server): void {
  // One agent's stray promise is no reason to interrupt every other task.
  process.on("unhandledRejection", (reason) => {
    const { name, stack } = Object(reason) as Partial<Error>;
    if (name !== "AbortError")
      server.log.error({ stack }, "a promise was rejected and not awaited");
  });

  // A signal may come twice, from the terminal and from npm, and closing is bounded in time anyway.
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    // The exit is forced because a step that ignores its abort signal would keep the process alive.
    process.on(signal, () => server.close().then(() => process.exit(0)));
  }
}
