/** Callers who ask for much and read none of it. */

import { once } from "node:events";
import { get } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { apiKeys } from "longhaul";
import { expect, onTestFinished, test } from "vitest";
import { gate } from "../support/gate.ts";
import { startServer } from "../support/server.ts";
import { artifactText } from "../support/wire.ts";

/** More than the system buffers for a socket. */
const LARGE = "x".repeat(12_000_000);
const keyOf = (id) => `0123456789abcdef-${id}`;
const authenticate = apiKeys({ keys: ["ann", "bob"].map((id) => ({ id, key: keyOf(id) })) });

async function writer(task) {
  if (task.input.text === "small") return;
  await task.artifact("result", LARGE);
  await task.ask("more", "More?");
}

async function scene(run = writer) {
  const options = { authenticate, limits: { unsentBytes: 1_000_000 }, store: "memory" };
  const { wire } = await startServer(run, options);
  const [ann, bob] = ["ann", "bob"].map((id) => wire.with({ "x-api-key": keyOf(id) }));
  return { ann, bob };
}

/** Resolves once the reply has begun. Nothing reads it. */
async function stall(url, headers) {
  const asking = get(url, { headers, agent: false }).on("error", () => {});
  onTestFinished(() => void asking.destroy());
  return (await once(asking, "response"))[0].on("error", () => {});
}

function watch(promise) {
  const watched = { isDone: false, result: promise.finally(() => (watched.isDone = true)) };
  return watched;
}

const textOf = (event) => (event.task?.artifacts[0] ?? event.artifactUpdate.artifact).parts[0].text;

test.each([
  ["GetTask", async (ann, id) => artifactText(await ann.get(id))],
  ["ListTasks", async (ann) => artifactText((await ann.list({ includeArtifacts: true })).tasks[1])],
  ["a subscription", async (ann, id) => textOf(await (await ann.subscribe(id)).next())],
  ["a replay", async (ann, id) => textOf(await (await ann.replay(id, 2)).next())],
  ["a send", async (ann) => artifactText(await ann.send("large"))],
])("%s waits for its caller's unread reply, and holds up nobody else", async (_, read) => {
  const { ann, bob } = await scene();
  const [own, other] = [await ann.send("large"), await bob.send("large")];
  await ann.send("small");
  const unread = await stall(`${ann.url}/tasks/${own.id}`, ann.headers);

  const second = watch(read(ann, own.id));
  for (const _ of [1, 2]) expect(artifactText(await bob.get(other.id)).length).toBe(LARGE.length);
  expect((await ann.list()).totalSize).toBeGreaterThan(1);
  expect(second.isDone).toBe(false);

  expect(artifactText(JSON.parse(await text(unread))).length).toBe(LARGE.length);
  expect((await second.result).length).toBe(LARGE.length);
});

test("a reply waits neither for callers who have gone nor for a stream that is quiet", async () => {
  const { ann } = await scene();
  const { id } = await ann.send("large");
  await (await ann.subscribe(id)).next();
  const unread = await stall(`${ann.url}/tasks/${id}`, ann.headers);
  const abandoned = ann.rpc("GetTask", { id }, { signal: AbortSignal.timeout(100) });
  await expect(abandoned).rejects.toThrow("timeout");

  unread.destroy();
  expect(artifactText(await ann.get(id)).length).toBe(LARGE.length);
});

test("a send that outgrows its buffer while it waits is answered whole", async () => {
  const midway = gate();
  const { ann } = await scene(async (task) => {
    await task.artifact("first", LARGE);
    await task.step("wait", () => midway.pass());
    return "last";
  });
  const sending = ann.send("go");
  await midway.reached;
  midway.open();

  const task = await sending;
  expect([artifactText(task, "first").length, artifactText(task)]).toEqual([LARGE.length, "last"]);
  expect(task.metadata).toEqual((await ann.get(task.id)).metadata);
});

test("a pipelined reply takes no room from the one that it must follow", async () => {
  const midway = gate();
  const { ann } = await scene(async (task) => {
    if (task.input.text === "slow") await task.step("wait", () => midway.pass());
    return LARGE;
  });
  const { id } = await ann.send("large");
  const message = { messageId: "slow", role: "ROLE_USER", parts: [{ text: "slow" }] };
  const body = JSON.stringify({ message });
  const { host, port } = new URL(ann.url);
  const head = `HTTP/1.1\r\nhost: ${host}\r\na2a-version: 1.0\r\nx-api-key: ${keyOf("ann")}\r\n`;
  const socket = connect(Number(port), "127.0.0.1");
  onTestFinished(() => void socket.destroy());
  socket.write(
    `POST /message:send ${head}content-type: application/json\r\ncontent-length: ${body.length}\r\n\r\n${body}` +
      `GET /tasks/${id} ${head}connection: close\r\n\r\n`,
  );
  await midway.reached;
  await ann.list();
  midway.open();

  expect((await text(socket)).length).toBeGreaterThan(2 * LARGE.length);
});

test("behind a proxy, one caller's stalled downloads hold up nobody else's", async () => {
  const run = (task) => task.artifact("file", [{ raw: btoa(LARGE) }]);
  // Each of these holds one piece of 1 MiB, or waits for one.
  const limits = { unsentBytes: 20 * 2 ** 20, silenceMs: 600_000 };
  const { wire } = await startServer(run, { limits, store: "memory" });
  const [{ url }] = (await wire.send("go")).artifacts[0].parts;
  for (let n = 0; n < 17; n++) await stall(url, { "x-forwarded-for": "192.0.2.1" });
  for (let n = 0; n < 3; n++) stall(url, { "x-forwarded-for": "192.0.2.1" }).catch(() => {});
  // By now the system has buffered all of them that it will.
  await wire.send("go");

  const other = await fetch(url, { headers: { "x-forwarded-for": "192.0.2.2" } });
  expect((await other.text()).length).toBe(LARGE.length);
});

test("a download waits for an unread one from its address", async () => {
  const { ann, bob } = await scene((task) =>
    task.input.text === "large" ? LARGE : task.artifact("file", [{ raw: btoa(LARGE) }]),
  );
  const [{ url }] = (await ann.send("go")).artifacts[0].parts;
  const unread = await stall(url);
  // By now the system has buffered all of it that it will.
  await bob.send("large");

  const second = watch(fetch(url).then((response) => response.text()));
  await bob.send("large");
  expect(second.isDone).toBe(false);
  unread.destroy();
  expect((await second.result).length).toBe(LARGE.length);
});
