import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { spawnCli } from "../support/process.ts";
import { startServer } from "../support/server.ts";
import { tempDir } from "../support/temp.ts";
import { spawnOnTerminal } from "../support/terminal.ts";

/** Someone in an empty home folder, whose commands go to the agent at `url`, if there is one. */
export function caller(url, files = {}) {
  const home = tempDir();
  for (const [name, content] of Object.entries(files)) writeFileSync(join(home, name), content);

  const words = (args) => [...split(args), ...(url ? ["-a", url] : [])];
  const options = (env) => ({ cwd: home, env: { HOME: home, ...env } });
  const start = (args, env) => spawnCli(words(args), options(env));

  async function run(args, { env, input } = {}) {
    const { child, exited } = start(args, env);
    // Otherwise standard input stays open, so a command that waited on it would never end.
    if (input !== undefined) child.stdin.end(input);
    return exited;
  }

  const asJson = (args, more) => run([...split(args), "-o", "json"], more);
  return {
    url,
    home,
    start,
    run,
    terminal: (args, env) => spawnOnTerminal(words(args), options(env)),

    async json(args, more) {
      const { code, stdout, stderr } = await asJson(args, more);
      expect(code, stdout + stderr).toBe(0);
      return JSON.parse(stdout);
    },

    /** The error envelope, with the exit code. */
    async failure(args, more) {
      const { code, stdout } = await asJson(args, more);
      return { exit: code, ...JSON.parse(stdout).error };
    },

    /** Runs a command that was printed, through a shell. */
    paste: (line) =>
      promisify(execFile)("sh", ["-c", line], {
        cwd: home,
        env: { PATH: process.env.PATH, HOME: home },
      }),
  };
}

/** A string is split at its spaces; a list is taken as it is. */
const split = (args) => (typeof args === "string" ? args.split(" ") : args);

/** A caller of a Longhaul server with this agent. */
export async function callerOf(agent, { files, ...options } = {}) {
  const { server } = await startServer(agent, options);
  return { ...caller(server.agents[0].url, files), server };
}

/** The value of the last field with this label. */
export function fieldOf(text, label) {
  return [...text.matchAll(new RegExp(`^${label}: (.*)$`, "gm"))].at(-1)?.[1];
}

export const jsonLines = (text) => text.trimEnd().split("\n").map(JSON.parse);
