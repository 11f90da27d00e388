/** Each kept store opens with today's code, and the tasks in it finish. `record.ts` wrote them. */

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { query } from "../support/postgres.ts";
import { freshPostgres, freshSqlite, POSTGRES_URL } from "../support/stores.ts";
import { artifactText } from "../support/wire.ts";
import { FILE, KINDS, MESSAGE_ID, serveScene } from "./scene.ts";

if (process.env.RECORD_FORMAT) await import("./record.ts");

const KEPT = readdirSync(new URL(".", import.meta.url)).filter((name) => name.endsWith(".gz"));

async function restore(name) {
  const bytes = gunzipSync(readFileSync(new URL(name, import.meta.url)));
  if (name.includes(".db")) {
    const store = freshSqlite();
    writeFileSync(store.slice("sqlite:".length), bytes);
    return store;
  }
  // A database of its own, since the dump names its schema.
  const url = new URL(freshPostgres());
  url.pathname = url.searchParams.get("schema");
  await query(POSTGRES_URL, `CREATE DATABASE ${url.pathname.slice(1)}`);
  // Not every server is built with lz4, and a store does without.
  await query(url.href, `${bytes}`.replace("COMPRESSION lz4", "COMPRESSION pglz"));
  url.searchParams.set("schema", "kept");
  return url.href;
}

test("a store of the first format is kept for each database", () => {
  expect(KEPT).toEqual(expect.arrayContaining(["1.db.gz", "1.sql.gz"]));
});

test.each(KEPT)("%s opens whole, and its parked and running tasks finish", async (name) => {
  const { wire, ran, posts } = await serveScene(await restore(name), { isRecording: false });
  const { tasks, totalSize } = await wire.list();
  const ids = Object.fromEntries(tasks.map(({ id, history }) => [history[0].parts[0].text, id]));
  expect([totalSize, Object.keys(ids).sort()]).toEqual([KINDS.length, KINDS.toSorted()]);
  expect((await wire.start("asking", { messageId: MESSAGE_ID })).id).toBe(ids.asking);

  await wire.start("yes", { taskId: ids.asking });
  await wire.start("down", { taskId: ids.delegating });
  await wire.supply(ids.authorizing, "key", "12345");
  const ended = await Promise.all(KINDS.map((kind) => wire.until(ids[kind], "COMPLETED")));

  expect(ended.map((task) => artifactText(task))).toEqual([
    "ended 0 undefined",
    "asking 0 yes",
    "authorizing 0 5",
    "sleeping 0 undefined",
    "running 0 undefined",
    "delegating 0 asking 0 down",
  ]);
  expect(artifactText(ended[KINDS.indexOf("running")], "text")).toBe("whole");
  expect(ran).toEqual([]);
  const file = await fetch(ended[0].artifacts[0].parts[0].url);
  expect(FILE.equals(Buffer.from(await file.arrayBuffer()))).toBe(true);

  const told = () => posts.filter(({ body }) => body.includes("TASK_STATE_COMPLETED"));
  await expect.poll(() => new Set(told().map(({ body }) => body)).size).toBe(KINDS.length);
  expect(Object.values(told()[0].headers)).toContain("its token");
});
