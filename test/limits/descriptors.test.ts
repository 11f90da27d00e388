import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect } from "node:net";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { range, state } from "../server/scene.ts";
import { CLI } from "../support/process.ts";
import { refusal, Wire } from "../support/wire.ts";

const AGENT = fileURLToPath(new URL("files-agent.mjs", import.meta.url));

async function serveWithOpenFiles(limit) {
  const command = [process.execPath, CLI, "serve", AGENT, "--port", "0", "--store", "memory"];
  const child = spawn("sh", ["-c", `ulimit -n ${limit} && exec "$@"`, "sh", ...command]);
  onTestFinished(() => void child.kill("SIGKILL"));
  let output = "";
  for (const pipe of [child.stdout, child.stderr]) pipe.on("data", (text) => (output += text));
  const listening = /listening on (\S+)\n/;
  await expect.poll(() => output).toMatch(listening);
  return listening.exec(output)[1];
}

test.runIf(process.platform === "linux")(
  "with few file descriptors, connections leave some for the agents, and requests get 429",
  async () => {
    const url = await serveWithOpenFiles(300);
    const wire = new Wire(url);
    const [watched, answered] = [await wire.send("go"), await wire.send("go")];

    const streams = [];
    for (const _ of range(1, 200)) streams.push(await wire.subscribe(watched.id));
    const error = await refusal(wire.subscribe(watched.id));
    expect(error.status).toBe(429);
    expect(error.message).toContain("200 open requests (two thirds of ulimit -n)");
    streams.pop().close();

    let closed = 0;
    for (const _ of range(1, 300)) {
      const idle = connect(new URL(url).port, "127.0.0.1").on("error", () => {});
      onTestFinished(() => void idle.destroy());
      await once(
        idle.on("close", () => closed++),
        "connect",
      );
    }
    await expect.poll(() => closed).toBeGreaterThanOrEqual(300 + 199 - 225);

    expect(state(await wire.send("yes", { taskId: answered.id }))).toBe("COMPLETED");
    await wire.cancel(watched.id);
    for (const stream of streams)
      expect(state((await stream.all()).at(-1).statusUpdate)).toBe("CANCELED");
  },
);
