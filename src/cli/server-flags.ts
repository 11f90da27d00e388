/** What `serve`, `gateway` and `inspect` share: the flags of a server, and running one until it is stopped. */

import type { Command } from "commander";
import type { Config } from "../server/options.ts";
import { DEFAULT_STORE } from "../store/location.ts";

export type ServerFlags = Pick<
  Config,
  "port" | "host" | "store" | "publicUrl" | "lease" | "log" | "grpcPort" | "grpcAddress"
> & {
  config?: string;
  retain?: string;
  grpcCert?: string;
  grpcKey?: string;
  allowWebhook?: string[];
};

export function repeatable(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** `Number` alone would read the empty text of an unset `$PORT` as 0, which picks any port. */
export function numeric(text: string): number {
  return text.trim() ? Number(text) : Number.NaN;
}

export function withServerFlags(
  command: Command,
  { port = 4100, store = DEFAULT_STORE }: Pick<Config, "port" | "store"> = {},
): Command {
  return command
    .option("--port <number>", `port to listen on (default: ${port})`, numeric)
    .option("--host <address>", "address to listen on (default: 127.0.0.1)")
    .option("--store <url>", `sqlite:PATH, postgres://… or memory (default: ${store})`)
    .option("--public-url <url>", "the address that callers use, behind a proxy")
    .option("--grpc-port <number>", "serve gRPC too, on this port (default: no gRPC)", numeric)
    .option("--grpc-address <host:port>", "the address that gRPC callers use, behind a proxy")
    .option("--grpc-cert <file>", "PEM certificate chain, for TLS on the gRPC port")
    .option("--grpc-key <file>", "PEM private key of that certificate")
    .option("--lease <duration>", "how long a dead node keeps its tasks (default: 10s)")
    .option(
      "--retain <duration>",
      "remove finished tasks this long after they end (default: never)",
    )
    .option(
      "--allow-webhook <host>",
      "let webhooks reach this host though it is private or plain HTTP (repeatable)",
      repeatable,
    )
    .option("--log <level>", "debug, info, warn, error or silent (default: info)")
    .option("--config <file>", "options file (default: longhaul.config.ts, if there is one)")
    .addHelpText(
      "after",
      "\nEach option is also a variable, such as LONGHAUL_PORT or LONGHAUL_LIMITS_BACKLOG.\n" +
        "A flag wins over a variable, that over .env, and that over the options file.",
    );
}

/** The arguments are those of `gatherOptions`. */
export async function runServer(
  files: string[] | undefined,
  flags: ServerFlags,
  adapt?: (config: Config) => Config,
): Promise<void> {
  // Loaded here, so that no other command pays for the server.
  const { gatherOptions } = await import("./server-options.ts");
  const { announce, startServer } = await import("./supervise.ts");

  const options = await gatherOptions(files, flags, adapt);
  announce(await startServer(options), options);
}
