/** SQLite's threads, which a server starts only under load or on a large file. */

import { execFileSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, onTestFinished, test } from "vitest";
import { openSqlite } from "../../src/store/sqlite/adapter.ts";
import { Store } from "../../src/store/store.ts";
import { creation, move, SCOPE } from "../store/commits.ts";
import { tempDir } from "../support/temp.ts";

const batchOf = (name) => Array.from({ length: 200 }, (_, index) => creation(`${name}-${index}`));

/** Work on the main thread would be done by then. */
async function outlastsPromiseJobs(work) {
  let isDone = false;
  const done = work.then(() => (isDone = true));
  for (let job = 0; job < 100; job++) await null;
  const isElsewhere = !isDone;
  await done;
  return isElsewhere;
}

/** What another process finds, as one would after a crash. */
function tasksOnDisk(path) {
  const count = `console.log(require("better-sqlite3")(process.argv[1])
    .prepare("SELECT count(*) FROM tasks").pluck().get())`;
  return Number(execFileSync(process.execPath, ["-e", count, path]));
}

/** A store that has been loaded until it hands batches to its thread. */
async function loaded() {
  const path = join(tempDir(), "tasks.db");
  const adapter = await openSqlite(path, Date.now);
  const store = new Store(adapter);
  onTestFinished(() => store.close());

  for (let round = 1; ; round++) {
    const isOnThread = await outlastsPromiseJobs(store.commit(batchOf(round)));
    if (isOnThread) return { store, adapter, path, tasks: round * 200 };
    await new Promise((resolve) => setImmediate(resolve));
  }
}

test("the thread gives each commit its own outcome, which is read as soon as it is told", async () => {
  const { store, tasks } = await loaded();
  const outcomes = await store.commit([
    move("1-0", "WORKING", { events: ["é\0😀"] }),
    move("1-1", "WORKING", { ifVersion: 9 }),
    creation("first", {}, { sendKey: "k" }),
    creation("second", {}, { sendKey: "k" }),
  ]);

  expect(outcomes.map(({ kind }) => kind)).toEqual(["applied", "refused", "applied", "duplicate"]);
  const [row] = await store.log.events("1-0", { after: 1, maxBytes: 100 });
  expect(row.payload).toBe("é\0😀");
  expect(await store.tasks.count(SCOPE)).toBe(tasks + 1);
});

test("other writes wait for the thread, and closing loses no batch that is under way", async () => {
  const { store, path, tasks } = await loaded();
  const order = [];
  await Promise.all([
    store.commit(batchOf("a")).then(() => order.push("batch")),
    store.settings.setOnce("name", "value").then(() => order.push("setting")),
  ]);
  expect(order).toEqual(["batch", "setting"]);

  await Promise.all([store.commit(batchOf("b")), store.close()]);
  // Only the last connection to close removes it.
  expect(existsSync(`${path}-wal`)).toBe(false);
  const reopened = new Store(await openSqlite(path, Date.now));
  expect(await reopened.tasks.count(SCOPE)).toBe(tasks + 400);
  await reopened.close();
});

test("a batch that fails on the thread says why, applies nothing, and does not stop the next", async () => {
  const { store, tasks } = await loaded();
  const broken = [...batchOf("a"), creation("bad", { createdAt: "not a time" })];

  await expect(store.commit(broken)).rejects.toMatchObject({
    message: expect.stringContaining("tasks.created_at"),
    cause: "SQLITE_CONSTRAINT_DATATYPE",
  });
  await store.commit(batchOf("b"));
  expect(await store.tasks.count(SCOPE)).toBe(tasks + 200);
});

test("an operator's reads of a large file leave the event loop free, and see every commit", async () => {
  const path = join(tempDir(), "tasks.db");
  const store = new Store(await openSqlite(path, Date.now));
  onTestFinished(() => store.close());
  await store.commit([creation("large", {}, { events: ["x".repeat(45_000_000)] })]);
  await store.commit([creation("last", { agent: "other" })]);

  const norms = { askedBefore: 0, dueBefore: 0, served: [] };
  const page = store.survey.page({ agent: "other" }, norms, { limit: 5, order: "desc" });
  expect(await outlastsPromiseJobs(page)).toBe(true);
  expect(await page).toMatchObject([{ id: "last", contextId: "c", isStranded: 1 }]);
});

test("batches that queue for the thread each get their own outcomes", async () => {
  const { store } = await loaded();
  const moves = ["1-0", "unknown", "1-1"].map((id) => [move(id, "WORKING", { events: [id, id] })]);
  const [, ...outcomes] = await Promise.all(
    [batchOf("a"), ...moves].map((each) => store.commit(each)),
  );

  const applied = { kind: "applied", generation: 3 };
  expect(outcomes).toMatchObject([[applied], [{ kind: "refused" }], [applied]]);
});

test("a bad batch that queues for the thread fails no other", async () => {
  const { store } = await loaded();
  const batches = [batchOf("a"), [creation("good")], [creation("bad", { createdAt: "x" })]];
  const [, good, bad] = await Promise.allSettled(batches.map((batch) => store.commit(batch)));
  expect([good.status, bad.status]).toEqual(["fulfilled", "rejected"]);
});

test("a store whose log is deleted under its thread is opened anew, with every commit", async () => {
  const { store, path, tasks } = await loaded();
  const underWay = store.commit(batchOf("a"));
  for (const suffix of ["-shm", "-wal"]) rmSync(path + suffix);
  await Promise.all([underWay, store.commit(batchOf("b")), store.commit(batchOf("c"))]);
  expect(tasksOnDisk(path)).toBe(tasks + 600);
});

test("so is one whose log alone is deleted, once no reader keeps commits in it", async () => {
  const path = join(tempDir(), "tasks.db");
  const store = new Store(await openSqlite(path, Date.now));
  onTestFinished(() => store.close());
  const reader = new Sqlite(path).exec("BEGIN; SELECT * FROM tasks");
  await store.commit([creation("a")]);
  rmSync(`${path}-wal`);
  await expect(store.commit([creation("b")])).rejects.toMatchObject({ code: "UNAVAILABLE" });

  reader.close();
  await store.commit([creation("b")]);
  expect(tasksOnDisk(path)).toBe(2);
});

test("so is one whose deleted log has been made again, as by any reader or a new keeper", async () => {
  const path = join(tempDir(), "tasks.db");
  const store = new Store(await openSqlite(path, Date.now));
  onTestFinished(() => store.close());
  await store.commit([creation("a")]);
  rmSync(`${path}-wal`);
  writeFileSync(`${path}-wal`, "");

  await store.commit([creation("b")]);
  expect(tasksOnDisk(path)).toBe(2);
});

test("a store that is closing is not opened anew", async () => {
  const { store, path } = await loaded();
  for (const suffix of ["-shm", "-wal"]) rmSync(path + suffix);
  await Promise.allSettled([store.close(), store.tasks.get("t")]);
  // It would be refused if the first still held the file.
  await (await openSqlite(path, Date.now)).close();
});

test("a store that is deleted or replaced takes no more writes", async () => {
  const path = join(tempDir(), "tasks.db");
  const store = new Store(await openSqlite(path, Date.now));
  onTestFinished(() => store.close());
  const refusal = (cause) => ({
    code: "UNAVAILABLE",
    cause: { message: expect.stringMatching(cause) },
  });

  for (const suffix of ["", "-shm", "-wal"]) rmSync(path + suffix);
  await expect(store.commit([creation("a")])).rejects.toMatchObject(refusal("no such file"));
  writeFileSync(path, "");
  await expect(store.commit([creation("a")])).rejects.toMatchObject(refusal("has been replaced"));
});
