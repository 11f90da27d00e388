import { setFlagsFromString } from "node:v8";
import { isLoopback } from "../protocol/loopback.ts";
import { logThrown } from "../server/logger.ts";
import type { Config } from "../server/options.ts";
import { type Server, serve } from "../server/serve.ts";
import { banner } from "./banner.ts";

/** Starts a server, and ties the life of this process to it. */
export async function startServer(options: Config): Promise<Server> {
  const server = await serve(options);

  // Otherwise, where memory is plentiful, V8 lets garbage grow to three times what is in use.
  setFlagsFromString("--heap-growing-percent=60");

  // Or a line printed to a full disk, or to a pipe that nobody reads, would end the process.
  for (const output of [process.stdout, process.stderr]) output.on("error", () => {});

  // One agent's stray promise is no reason to interrupt every other task.
  process.on("unhandledRejection", (reason) => {
    if ((reason as Error | undefined)?.name === "AbortError") return;
    logThrown(server.log, reason, "a promise was rejected and not awaited");
  });

  // A signal may come twice, from the terminal and from npm, and closing is bounded in time anyway.
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    // The exit is forced because a step that ignores its abort signal would keep the process alive.
    process.on(signal, () => server.close().then(() => process.exit(0)));
  }
  return server;
}

export function announce(server: Server, { publicUrl, host, operatorToken }: Config): void {
  // A deployment's output ends up in its logs, and a token that was chosen is known already.
  const isDeployed = publicUrl !== undefined || !isLoopback(host ?? "localhost");
  console.log(banner(server, process.stdout.isTTY || !(isDeployed || operatorToken)));
}
