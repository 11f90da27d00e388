/** Gathers a server's options. A flag wins over the environment, and that over the options file. */

import { readFile } from "node:fs/promises";
import { LonghaulError } from "../protocol/errors.ts";
import type { Config } from "../server/options.ts";
import { loadEnvFile } from "./env-file.ts";
import { type Environment, merged, readEnvironment } from "./environment.ts";
import { Loader } from "./load.ts";
import type { ServerFlags } from "./server-flags.ts";

/**
 * `files` is undefined for a command that serves no agent's file. `adapt` makes the command's own
 * options from those of the file and the environment.
 */
export async function gatherOptions(
  files: string[] | undefined,
  { config: configFile, retain, allowWebhook, grpcCert, grpcKey, ...flags }: ServerFlags,
  adapt: (config: Config) => Config = (config) => config,
): Promise<Config> {
  await loadEnvFile();
  const loader = new Loader();
  const first = readEnvironment(process.env);
  const fromFile = await loader.config(configFile ?? first.configFile, agentFiles(files, first));
  // Read again, because the options file may have set variables.
  const environment = readEnvironment(process.env);
  const config = adapt(merged(fromFile, environment.options));

  const agents = [];
  for (const file of agentFiles(files, environment)) agents.push(await loader.agent(file));
  return {
    ...config,
    ...flags,
    ...((grpcCert ?? grpcKey) !== undefined && { grpcTls: await readTls(grpcCert, grpcKey) }),
    ...(retain !== undefined && { retention: [{ after: retain }] }),
    ...(allowWebhook && {
      webhooks: { ...config.webhooks, allow: [...(config.webhooks?.allow ?? []), ...allowWebhook] },
    }),
    agents: [...agents, ...(config.agents ?? [])],
  };
}

function agentFiles(named: string[] | undefined, environment: Environment): string[] {
  return (named?.length === 0 ? environment.files : named) ?? [];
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
