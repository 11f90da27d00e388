import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "longhaul/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { gate } from "../support/gate.ts";
import { spawnNginx } from "../support/nginx.ts";
import { program } from "../support/programs.ts";
import { readAll } from "../support/reader.ts";
import { startServer } from "../support/server.ts";
import { tempDir } from "../support/temp.ts";

const nginx = await program("nginx");
const IDLE_LIMIT_MS = 1500;

/** With its default buffering. Only its limit on a silent upstream is shortened. */
async function startNginx(upstream) {
  const directives = `proxy_read_timeout ${IDLE_LIMIT_MS}ms;`;
  const { child, url } = await spawnNginx(nginx, tempDir(), upstream, directives);
  onTestFinished(() => child.kill("SIGKILL") && once(child, "exit"));
  await expect.poll(async () => (await fetch(`${url}/healthz`)).status).toBe(200);
  return url;
}

/** The agent writes each chunk only once the client has the one before, so none can be held back. */
async function readThroughNginx(heartbeat, silence) {
  const gates = { one: gate(), two: gate(), three: gate() };
  const run = (task) =>
    task.step("write", async (step) => {
      const out = step.artifact("out");
      for (const [text, held] of Object.entries(gates)) await out.append(text).then(held.pass);
    });
  const { server } = await startServer(run, { heartbeat });

  const handle = await (await connect(await startNginx(server.url))).send("go");
  return readAll(handle, ({ text }) => {
    if (text === "two") void sleep(silence).then(gates.two.open);
    else gates[text]?.open();
  });
}

describe.skipIf(!nginx)("through nginx", () => {
  const pieces = ["one", "two", "three"];

  test("J1: a quiet stream stays open, and each chunk arrives by itself", async () => {
    expect(await readThroughNginx(100, 3 * IDLE_LIMIT_MS)).toMatchObject({
      pieces,
      connections: [],
    });
  });

  test("with no heartbeats the stream is cut, and the client still gets everything", async () => {
    const seen = await readThroughNginx("1h", 2 * IDLE_LIMIT_MS);
    expect(seen.pieces).toEqual(pieces);
    expect(seen.connections).toContain("reconnecting");
  });
});
