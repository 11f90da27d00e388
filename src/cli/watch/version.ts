/** One version of the user's code, in a process that the reloader started. */

import { once } from "node:events";
import { createRequire, register } from "node:module";
import { isAbsolute } from "node:path";
import { BroadcastChannel } from "node:worker_threads";
import { LonghaulError } from "../../protocol/errors.ts";
import { type Config, settingsFrom } from "../../server/options.ts";
import { parseLocation } from "../../store/location.ts";
import { ENV_FILE } from "../env-file.ts";
import { CONFIG_FILES, isUsersFile } from "../load.ts";
import type { ServerFlags } from "../server-flags.ts";
import { gatherOptions } from "../server-options.ts";
import { announce, startServer } from "../supervise.ts";
import { IMPORTS_CHANNEL } from "./import-hook.ts";

export interface Report {
  imported?: string[];
  /** It now waits for its turn. */
  isLoaded?: boolean;
  /** It is serving, here. */
  port?: number;
}

/** The store and the port are free. `port` is where the last version listened. */
export interface Turn {
  port?: number;
}

/** A step may import a file long after the start. */
const LATE_IMPORTS_MS: number = 1000;

export async function serveVersion(files: string[], flags: ServerFlags): Promise<void> {
  process.on("disconnect", () => process.kill(process.pid, "SIGTERM"));
  const options = await load(files, flags);

  const turn = once(process, "message");
  await report({ isLoaded: true });
  const [{ port }] = (await turn) as [Turn];

  const server = await startServer(options.port === 0 && port ? { ...options, port } : options);
  await report({ port: server.port });
  if (port === undefined) announce(server, options);
  else console.log(`Reloaded, on ${server.url}`);
}

async function load(files: string[], flags: ServerFlags): Promise<Config> {
  // Node loads plain ES modules itself. What jiti compiles ends up in the cache of `require`.
  const channel = new BroadcastChannel(IMPORTS_CHANNEL).unref();
  channel.onmessage = ({ data }) => reportImports([data]);
  register("./import-hook.js", import.meta.url);
  const required = (): string[] => Object.keys(createRequire(import.meta.url).cache);
  setInterval(() => reportImports(required()), LATE_IMPORTS_MS).unref();

  // These may be written later.
  await report({ imported: [ENV_FILE, ...(flags.config ? [] : CONFIG_FILES)] });

  try {
    const options = await gatherOptions(files, flags);
    if (parseLocation(settingsFrom(options).store).kind !== "memory") return options;
    throw new LonghaulError("INVALID_STORE", "A store in memory would be emptied by each reload", {
      hint: "With --watch, use sqlite:PATH or postgres://…",
    });
  } catch (error) {
    // A file that does not parse is in no cache, but the message has its place on a line.
    const lines = `${error}`.split("\n").map((line) => line.trim().replace(/(:\d+)+$/, ""));
    await reportImports(lines.filter(isAbsolute));
    throw error;
  } finally {
    await reportImports(required());
  }
}

function reportImports(files: string[]): Promise<unknown> {
  return report({ imported: files.filter(isUsersFile) });
}

function report(message: Report): Promise<unknown> {
  return new Promise((resolve) => process.send?.(message, resolve));
}
