import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { QUICK_START } from "./quick-start.ts";
import { TEST_SECRET } from "./stores.ts";
import { Wire } from "./wire.ts";

export const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** The built `longhaul` command as a real process, killed when the test ends. */
export function spawnCli(args, { env, ...options } = {}) {
  const flags = ["serve", "gateway", "inspect"].includes(args[0]) ? QUICK_START : [];
  const child = spawn(process.execPath, [...flags, CLI, ...args], {
    env: { ...process.env, LONGHAUL_SECRET: TEST_SECRET, ...env },
    ...options,
  });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  const exited = once(child, "close").then(([code, signal]) => ({ code, signal, ...output }));

  const kill = (signal = "SIGKILL") => {
    child.kill(signal);
    return exited;
  };
  onTestFinished(() => kill());
  return { child, output, exited, kill };
}

/** Runs a command to its end: `{ code, stdout, stderr }`. */
export function runCli(args, options) {
  return spawnCli(args, options).exited;
}

/** `longhaul serve` on a free port, once it is listening. */
export async function spawnServer(args, { command = "serve", ...options } = {}) {
  const running = spawnCli([command, "--port", "0", ...args], options);
  const url = await new Promise((resolve, reject) => {
    running.child.stdout.on("data", () => {
      const match = /listening on (\S+)\n/.exec(running.output.stdout);
      if (match) resolve(match[1]);
    });
    running.exited.then(({ stderr }) => reject(new Error(`The server exited: ${stderr}`)));
  });
  return { ...running, url, wire: new Wire(url) };
}
