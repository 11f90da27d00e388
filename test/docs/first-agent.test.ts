/** The README's first example, typed into a shell as it stands. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../support/ports.ts";
import { tempDir } from "../support/temp.ts";
import { blocksOf, ROOT } from "./pages.ts";

const [setUp, sends] = blocksOf("sh")
  .filter(({ name }) => name.startsWith("README.md#your-first-agent"))
  .map(({ code }) => code);

/** A built clone without its scripts, which would build it again under the other tests. */
function cloneIn(folder) {
  const clone = join(folder, "longhaul");
  const manifest = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  mkdirSync(clone);
  writeFileSync(join(clone, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  symlinkSync(join(ROOT, "dist"), join(clone, "dist"));
  return clone;
}

/** A shell in a process group of its own, where npm can fetch nothing. */
function shell(script, cwd, port) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    LONGHAUL_PORT: port,
    npm_config_offline: "true",
    npm_config_yes: "false",
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
  };
  const child = spawn("sh", ["-ec", script.replaceAll("4100", port)], { cwd, env, detached: true });
  let [output, isOver] = ["", false];
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const ended = once(child, "close").then(() => {
    isOver = true;
    return output;
  });

  const kill = async () => {
    if (!isOver) process.kill(-child.pid, "SIGKILL");
    await ended;
  };
  onTestFinished(kill);
  const listening = async () => {
    await expect.poll(() => isOver || output.includes("listening on")).toBe(true);
    expect(output).toContain("listening on");
  };
  return { ended, listening, kill };
}

test("the first agent asks, outlives its server, and writes its report when it is answered", async () => {
  const [folder, port] = [tempDir(), await freePort()];
  const type = (script) => shell(script, join(folder, "my-agent"), port);
  const [send, answer] = sends.split("\n");

  const first = shell(setUp, cloneIn(folder), port);
  await first.listening();
  const asked = await type(send).ended;
  expect(asked).toContain("Write about 3 words?");

  await first.kill();
  await type(setUp.trim().split("\n").at(-1)).listening();
  const [, id] = /^Task ID: (\S+)/m.exec(asked);
  const report = await type(answer.replace("TASK_ID", id)).ended;
  expect(report).toMatch(/State: COMPLETED\n.*- one\n +- two\n +- three\n/s);
});
