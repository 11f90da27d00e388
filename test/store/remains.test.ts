import { expect, onTestFinished, test } from "vitest";
import { parseLocation } from "../../src/store/location.ts";
import { openAdapter, openStore } from "../../src/store/open.ts";
import { Store } from "../../src/store/store.ts";
import { Blobs } from "../../src/tasks/files/blobs.ts";
import { countRows } from "../support/server.ts";
import { freshStore } from "../support/stores.ts";
import { creation, status } from "./commits.ts";

const ENDED = { status: status("COMPLETED"), checkpoints: "[]" };
const TABLES = ["tasks", "events", "checkpoints", "removedTasks"];

/** A removed task "gone", which had these further log rows and mirrors, beside a task that stays. */
async function afterRemoval({ rows, payload = "x", mirrors = 0 }) {
  const adapter = await openAdapter(parseLocation(await freshStore()), Date.now);
  onTestFinished(() => adapter.close());
  const store = new Store(adapter);
  await store.commit([
    creation("gone", {}, ENDED),
    creation("stays", {}, ENDED),
    ...Array.from({ length: mirrors }, (_, n) => creation(`m${n}`, { parentId: "gone" }, ENDED)),
  ]);
  const row = { taskId: "gone", artifactsOnly: 1, size: payload.length, payload };
  const log = Array.from({ length: rows }, (_, n) => ({ ...row, generation: n + 2 }));
  await adapter.db.insertInto("events").values(log).execute();

  expect(await store.retention.removeTasks({ sentBefore: 1 }, ["gone"])).toBe(1);
  const counts = () => Promise.all(TABLES.map((table) => countRows({ adapter }, table)));
  return { store, counts };
}

test.each([
  ["many rows", { rows: 2499 }, 3],
  ["large rows", { rows: 3, payload: "x".repeat(4_100_000) }, 2],
])("a log of %s goes in pieces, and nobody can read what is left of it", async (_, log, pieces) => {
  const { store, counts } = await afterRemoval(log);
  for (let piece = 0; piece < pieces; piece++) {
    expect(await store.tasks.get("gone")).toBeUndefined();
    expect(await store.log.events("gone", { after: 0, maxBytes: 100 })).toEqual([]);
    expect(await store.log.checkpoints("gone", 0, 9)).toEqual([]);
    expect(await store.remains.clearPiece()).toBe(true);
  }
  expect(await store.remains.clearPiece()).toBe(false);
  expect(await counts()).toEqual([1, 1, 1, 0]);
});

test("mirrors go in pieces too, and their parent's id is not free until their logs have gone", async () => {
  const { store, counts } = await afterRemoval({ rows: 1, mirrors: 150 });
  await store.remains.clearPiece();
  expect((await counts())[0]).toBe(51);

  while (await store.remains.areLeftOf("gone")) await store.remains.clearPiece();
  expect(await counts()).toEqual([1, 1, 1, 0]);
});

test("nodes that clear together leave nothing behind", async () => {
  const { store, counts } = await afterRemoval({ rows: 5000, mirrors: 150 });
  const clear = async () => (await store.remains.clearPiece()) && clear();
  await Promise.all([clear(), clear(), clear()]);
  expect(await counts()).toEqual([1, 1, 1, 0]);
});

test("a removed task's files are not taken over by a later task with its id", async () => {
  const store = await openStore(parseLocation(await freshStore()), Date.now);
  onTestFinished(() => store.close());
  const blobs = new Blobs({ store, clock: Date, fileSettings: {} });
  const publish = () => blobs.writeOnce({ ownerId: "t", label: "{}" }, new Uint8Array(1));
  await store.commit([creation("t", {}, ENDED)]);
  const old = await publish();
  await store.retention.removeTasks({ sentBefore: 1 }, ["t"]);
  await store.remains.clearPiece();

  await store.commit([creation("t")]);
  // Its pieces may be half gone by now.
  expect((await publish()).id).not.toBe(old.id);
  await blobs.sweep();
  expect(await store.blobs.get(old.id)).toBeUndefined();
});
