/** The kits are not run here. This keeps the agent that they need from rotting between their runs. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { connect } from "longhaul/client";
import { expect, onTestFinished, test } from "vitest";
import { oldClient, oldSend } from "../legacy/scene.ts";
import { startHook } from "../support/hook.ts";
import { refusal, stateOf, Wire } from "../support/wire.ts";

const path = (file) => fileURLToPath(new URL(`../../${file}`, import.meta.url));

async function start(...flags) {
  const main = [path("node_modules/.bin/jiti"), path("examples/conformance/main.ts")];
  const child = spawn(process.execPath, [...main, "--port", "0", ...flags], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  onTestFinished(() => child.kill());
  const [line] = await once(createInterface(child.stdout), "line");
  const url = line.split(" ").at(-1);
  return { url, wire: new Wire(url) };
}

const id = (name) => ({ messageId: `tck-${name}-0badcafe` });

test("for the 1.0 kit, it has a pure card, obeys each messageId, and posts only to loopback", async () => {
  const { url, wire } = await start("--grpc-port", "0");
  const card = await (await fetch(`${url}/.well-known/agent-card.json`)).json();
  expect(card).not.toHaveProperty("url");
  expect(await wire.rpc("GetExtendedAgentCard")).toHaveProperty("name", card.name);

  const file = { filename: "output.txt", mediaType: "text/plain" };
  for (const binding of ["JSONRPC", "HTTP+JSON", "GRPC"]) {
    const agent = await connect(url, { binding });
    const result = async (name) => (await agent.send("go", id(name))).result();
    expect((await result("artifact-text")).text).toBe("Generated text content");
    expect((await result("artifact-data")).data).toEqual({ key: "value", count: 42 });
    expect((await result("artifact-file")).files).toMatchObject([
      { raw: expect.any(String), ...file },
    ]);
    expect((await result("artifact-file-url")).files).toMatchObject([
      { url: expect.any(String), ...file },
    ]);
    expect((await result("message-response")).message.parts).toEqual([
      { text: "Direct message response" },
    ]);
  }

  const hook = await startHook();
  const open = (url) =>
    wire.send("go", id("input-required"), { taskPushNotificationConfig: { url } });
  const { id: taskId } = await open(hook.url);
  const follow = async (name) => stateOf({ task: await wire.send("go", { taskId, ...id(name) }) });
  expect(await follow("input-required")).toBe("INPUT_REQUIRED");
  expect(await follow("input-required")).toBe("INPUT_REQUIRED");
  expect(await follow("complete-task")).toBe("COMPLETED");
  await expect.poll(() => hook.posts.length).toBeGreaterThan(0);

  // The task has ended, so nothing is owed to either, whether or not it is refused.
  const register = (url) => wire.rpc("CreateTaskPushNotificationConfig", { taskId, url });
  expect(await register("https://example.com/hook")).toHaveProperty("id");
  expect((await refusal(register("https://other.test/hook"))).message).toContain("no webhooks");
});

test("for the 0.3 kit, it has the default card, and keeps a task open until it is cancelled", async () => {
  const client = await oldClient((await start("--hybrid-card")).url);
  const { id: taskId } = await client.sendMessage(oldSend("go"));
  expect((await client.sendMessage(oldSend("more", { taskId }))).status.state).toBe(
    "input-required",
  );
  expect((await client.cancelTask({ id: taskId })).status.state).toBe("canceled");
});
