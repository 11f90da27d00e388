/** What an agent can do to the process that it shares with the server. */

import { spawn } from "node:child_process";
import { openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CAN_FILL_DISK, setDiskFull } from "../support/full-disk.ts";
import { freePort } from "../support/ports.ts";
import { CLI, spawnServer } from "../support/process.ts";
import { tempDir } from "../support/temp.ts";
import { Wire } from "../support/wire.ts";

const AGENT = "test/faults/careless-agent.mjs";

async function expectToServe(wire) {
  for (let sent = 0; sent < 4; sent++)
    expect((await wire.send("go")).status.state).toBe("TASK_STATE_COMPLETED");
}

test.skipIf(!CAN_FILL_DISK)("a server whose agent prints to a full disk carries on", async () => {
  const [path, port] = [join(tempDir(), "out"), await freePort()];
  const out = openSync(path, "a");
  const args = [CLI, "serve", AGENT, `--port=${port}`, "--store=memory"];
  const child = spawn(process.execPath, args, { stdio: ["ignore", out, out] });
  onTestFinished(() => void child.kill("SIGKILL"));
  await expect.poll(() => readFileSync(path, "utf8")).toContain("listening");

  await setDiskFull(child.pid, true);
  await expectToServe(new Wire(`http://127.0.0.1:${port}`));
});

test("a server whose agent prints carries on when the reader of its output has gone", async () => {
  const { child, wire } = await spawnServer([AGENT, "--store=memory"]);
  child.stdout.destroy();
  child.stderr.destroy();
  await expectToServe(wire);
});

test.skipIf(!CAN_FILL_DISK)(
  "the log goes on once there is room, though its buffer filled",
  async () => {
    const script = `
    import { execFileSync } from "node:child_process";
    import { createLogger } from "./dist/server/logger.js";
    const limit = (size) => execFileSync("prlimit", ["--pid=" + process.pid, "--fsize=" + size + ":"]);
    const log = createLogger("info");
    limit(0);
    // Ever shorter, until none fits. Each crowd is passed on as one write.
    for (let size = 2 ** 16; size >= 1; size /= 2)
      for (let line = 0; line < 800; line++) log.info("x".repeat(size));
    setTimeout(() => {
      limit("unlimited");
      setInterval(() => Array.from({ length: 200 }, () => log.info("there is room again")), 20);
    }, 200);`;
    const path = join(tempDir(), "log");
    const stdio = ["ignore", "ignore", openSync(path, "a")];
    const child = spawn(process.execPath, ["--input-type=module", "-e", script], { stdio });
    onTestFinished(() => void child.kill("SIGKILL"));

    await expect.poll(() => readFileSync(path).includes("there is room again")).toBe(true);
  },
);
