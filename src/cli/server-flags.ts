/** What `serve`, `gateway` and `inspect` share: the flags of a server, and running one until it is stopped. */

import { readFile } from "node:fs/promises";
import type { Command } from "commander";
import { LonghaulError } from "../protocol/errors.ts";
import type { Config } from "../server/options.ts";
import { banner } from "./banner.ts";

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
  { port = 4100, store = "sqlite:.longhaul/tasks.db" }: Pick<Config, "port" | "store"> = {},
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
    .option("--config <file>", "options file (default: longhaul.config.ts, if there is one)");
}

/** `more` is given the config file's options, and gives those that the command adds. */
export async function runServer(
  files: string[],
  { config: configFile, retain, allowWebhook, grpcCert, grpcKey, ...flags }: ServerFlags,
  more?: (config: Config) => Config,
): Promise<void> {
  // Loaded here, so that no other command pays for the server.
  const { Loader } = await import("./load.ts");
  const { serve } = await import("../server/serve.ts");
  const { isLoopback } = await import("../server/http/gate.ts");
  const { superviseProcess } = await import("./supervise.ts");

  const loader = new Loader();
  const config = await loader.config(configFile);
  const agents = [];
  for (const file of files) agents.push(await loader.agent(file));
  const options = {
    ...config,
    ...flags,
    ...((grpcCert ?? grpcKey) !== undefined && { grpcTls: await readTls(grpcCert, grpcKey) }),
    ...(retain !== undefined && { retention: [{ after: retain }] }),
    ...(allowWebhook && {
      webhooks: { ...config.webhooks, allow: [...(config.webhooks?.allow ?? []), ...allowWebhook] },
    }),
    agents: [...agents, ...(config.agents ?? [])],
    ...more?.(config),
  };
  const server = await serve(options);

  superviseProcess(server);
  // A deployment's output ends up in its logs, and a token that was chosen is known already.
  const isDeployed = options.publicUrl !== undefined || !isLoopback(options.host ?? "localhost");
  const isChosen = Boolean(options.operatorToken ?? process.env.LONGHAUL_OPERATOR_TOKEN);
  console.log(banner(server, process.stdout.isTTY || !(isDeployed || isChosen)));
}

async function readTls(cert?: string, key?: string): Promise<Config["grpcTls"]> {
  const hint = "Give --grpc-cert and --grpc-key together, each the path of a PEM file";
  if (!cert || !key) throw new LonghaulError("INVALID_OPTION", "TLS needs two files", { hint });

  const read = (path: string): Promise<Buffer> =>
    readFile(path).catch((cause) => {
      throw new LonghaulError("INVALID_OPTION", `Cannot read ${path} (${cause.code})`, { hint });
    });
  return { cert: await read(cert), key: await read(key) };
}
