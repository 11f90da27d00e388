import { Writable } from "node:stream";
import { expect, test } from "vitest";
import { ChangeReader, MAX_CHANGES } from "../../src/server/operator/change-reader.ts";
import { forever, gate } from "../support/gate.ts";
import { startServer } from "../support/server.ts";
import { freshPostgres } from "../support/stores.ts";
import { asks, operated } from "./scene.ts";

test("one stream tells of every task's latest generation, and ends with the server", async () => {
  const { api, wire, server } = await operated(asks, { heartbeat: 50 });
  const feed = await api.watch();
  for (const task of await Promise.all([wire.send("one"), wire.send("two")])) {
    await expect
      .poll(() => feed.latest(task.id))
      .toMatchObject({ generation: task.metadata.generation, state: task.status.state });
  }
  await expect.poll(() => feed.said).toContainEqual({ kind: "tasks", tasks: [] });
  await server.close();
  expect(await feed.ended).toBe("ended");
});

test("N3: with every hint lost, another node's new task and its chunks are still found", async () => {
  const store = freshPostgres();
  const hold = gate();
  const run = (task) =>
    task.step("write", async (step) => {
      await hold.pass();
      await step.artifact("text").append("a chunk");
      await forever();
    });
  const tamper = (adapter) => ({ ...adapter, hints: { announce() {}, listen() {} } });
  // Its clock is behind, so its statuses are older than the watcher's last look.
  const clock = {
    now: () => Date.now() - 3000,
    after: (ms, ring) => clearTimeout.bind(null, setTimeout(ring, ms)),
  };
  const { wire, server } = await startServer(run, { store, tamper, clock });
  const watcher = await operated({ name: "other", run }, { store });
  expect(watcher.server.operatorToken).toBe(server.operatorToken);
  const feed = await watcher.api.watch();

  const { id } = await wire.start();
  await expect.poll(() => feed.latest(id)).toMatchObject({ generation: 2 });
  hold.open();
  await expect.poll(() => feed.latest(id)).toMatchObject({ generation: 3 });
});

test("a slow reader gets each task once, and a reset once too many have gathered", () => {
  const unread = [];
  const write = (bytes, _encoding, done) => unread.push({ text: `${bytes}`, done });
  const socket = Object.assign(new Writable({ highWaterMark: 1, write }), { writeHead() {} });
  const reader = new ChangeReader(socket, 60_000);
  const next = () => {
    const { text, done } = unread.shift();
    done();
    return JSON.parse(text.slice("data: ".length));
  };

  for (let version = 1; version <= 100; version++) reader.tell([{ id: "a", version }]);
  expect(next()).toEqual({ kind: "reset" });
  for (let id = 0; id <= MAX_CHANGES; id++) reader.tell([{ id: `${id}`, version: 1 }]);
  expect(next()).toEqual({ kind: "tasks", tasks: [{ id: "a", version: 100 }] });
  expect(next()).toEqual({ kind: "reset" });
  socket.destroy();
});
