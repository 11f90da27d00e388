/** How much a child may send, and be sent. */

import { createServer } from "node:http";
import { pipeline } from "node:stream/promises";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import { chunk, mockCard, snapshot, status, taskOf } from "../support/mock-agent.ts";
import { spawnServer } from "../support/process.ts";
import { startServer } from "../support/server.ts";
import { freshSqlite } from "../support/stores.ts";
import { artifactText, refusal } from "../support/wire.ts";
import { agentSays, child, foreign, mirrors, taskIn } from "./scene.ts";

const MiB = 1024 * 1024;
const CONFIG = fileURLToPath(new URL("volume-config.mjs", import.meta.url));
const cancelled = () => taskIn("CANCELED");

/** The length of what the child made, or why it failed. */
async function outcome(url, limits) {
  const policy = { retries: 0, escalate: false };
  const { wire } = await startServer(
    (task) =>
      task.delegate("job", { to: "other", message: "x", policy }).then(
        ({ text, files }) => `${files[0]?.size ?? text.length}`,
        ({ verdict, tries }) => `${verdict}: ${tries[0].reason}`,
      ),
    { limits, remotes: { other: { url, pollInterval: 1 } } },
  );
  return artifactText(await wire.send("go"));
}

const streaming = (speak) =>
  foreign(
    {
      SendStreamingMessage: (_, call) => void speak(call.emit(snapshot("WORKING"))),
      CancelTask: cancelled,
    },
    { capabilities: { streaming: true } },
  );

const polled = (GetTask) =>
  foreign({ SendMessage: () => snapshot("WORKING"), GetTask, CancelTask: cancelled });

/** An agent whose one artifact is a file that it serves. */
async function serving(bytes) {
  const { url } = await listen(
    createServer(({ method, url: path }, response) => {
      const artifacts = [{ artifactId: "a", parts: [{ url: `${url}/file` }] }];
      const task = taskIn("COMPLETED", { artifacts });
      const answer = { jsonrpc: "2.0", id: 1, result: { ...task, task } };
      if (path === "/file") pipeline(bytes(), response).catch(() => {});
      else
        response.end(
          JSON.stringify(method === "GET" ? mockCard(url, { capabilities: {} }) : answer),
        );
    }),
  );
  return { url };
}

const SENDERS = {
  "one event": (text) => streaming((call) => call.emit(chunk(text), status("COMPLETED"))),
  "a poll": (text) => polled(() => taskOf("COMPLETED", text)),
  "a file": (text) => serving(() => [Buffer.from(text)]),
};

describe.each([
  ["mirroredBytes", "one event"],
  ["mirroredBytes", "a poll"],
  ["mirroredBytes", "a file"],
  ["stepResultBytes", "one event"],
  ["stepResultBytes", "a poll"],
  ["eventBytes", "one event"],
])("limits.%s, by %s", (limit, way) => {
  const attempt = async (length) =>
    outcome((await SENDERS[way]("x".repeat(length))).url, { [limit]: 100_000 });

  test("takes what is just under it, and names itself to what is over", async () => {
    const [under, over] = await Promise.all([attempt(98_000), attempt(100_001)]);
    expect(under).toBe("98000");
    expect(over).toMatch(new RegExp(`^failed: .* 100000 bytes \\(limits.${limit}\\)`));
  });
});

test("limits.mirroredBytes counts bytes, and not characters", async () => {
  const { url } = await SENDERS["a poll"]("語".repeat(40_000));
  expect(await outcome(url, { mirroredBytes: 100_000 })).toContain("limits.mirroredBytes");
});

describe("a child that never stops", () => {
  let count = 0;
  const draft = (length = 30_000) => `${count++}`.padEnd(length);
  function* forEver() {
    for (;;) yield draft();
  }

  test.each([
    ["replacing what is polled", "mirroredBytes", () => polled(() => taskOf("WORKING", draft()))],
    ["its file", "mirroredBytes", () => serving(forEver)],
    ["its one event", "eventBytes", () => streaming((call) => call.emit("data: ").flood(draft))],
  ])("%s is cut off by limits.%s", async (_, limit, start) => {
    expect(await outcome((await start()).url, { [limit]: 100_000 })).toContain(`(limits.${limit})`);
  });

  test("streaming is cut off and cancelled, by a server whose heap could not hold what it sent", async () => {
    const other = await streaming((call) =>
      call.flood(() => chunk(draft(MiB / 2), { append: false })),
    );
    const env = { NODE_OPTIONS: "--max-old-space-size=80", CHILD: other.url };
    const { wire } = await spawnServer(["--config", CONFIG, "--store", freshSqlite()], { env });
    expect(artifactText(await wire.send("go"))).toContain("(limits.mirroredBytes)");
    expect(other.count("CancelTask")).toBe(1);
  });
});

test("children past limits.followedTasks wait their turn", async () => {
  const held = gate();
  const other = await foreign({
    SendMessage: () => held.pass().then(() => ({ message: agentSays("x") })),
  });
  const running = await startServer(
    async (task) => {
      const jobs = [..."abcde"].map((name) => task.delegate(name, { to: other.url, message: "x" }));
      return (await Promise.all(jobs)).map(({ text }) => text).join("");
    },
    { limits: { followedTasks: 2 } },
  );
  const { id } = await running.wire.start();

  const states = async () => (await mirrors(running, id)).map(({ state }) => state).sort();
  await expect.poll(states).toEqual([...Array(3).fill("SUBMITTED"), "WORKING", "WORKING"]);
  await expect.poll(() => other.count("SendMessage")).toBe(2);
  held.open();
  expect(artifactText(await running.wire.until(id, "COMPLETED"))).toBe("xxxxx");
});

test("files go to a child inside the message up to 20 MiB in all, and then as links", async () => {
  const other = await foreign({ SendMessage: () => ({ message: agentSays("x") }) });
  const message = [20 * MiB - MiB, MiB + 1, MiB].map((size) => ({
    raw: Buffer.alloc(size).toString("base64"),
  }));
  const { wire } = await startServer(async (task) => {
    await task.delegate("job", { to: other.url, message });
  });
  await wire.send("go");
  const { parts } = other.calls[0].params.message;
  expect(parts.map(({ url }) => (url ? "link" : "inside"))).toEqual(["inside", "link", "inside"]);
});

test("a gateway maps 100 references, and refuses 101", async () => {
  const agent = await child((task) => `${task.input.message.referenceTaskIds?.length}`);
  const { wire } = await startServer([], { gateway: { to: [agent.url] } });
  const { id } = await wire.send("go");
  const referring = (count) => wire.send("go", { referenceTaskIds: Array(count).fill(id) });

  expect(artifactText(await referring(100))).toBe("100");
  expect((await refusal(referring(101))).message).toContain("limit of 100");
});
