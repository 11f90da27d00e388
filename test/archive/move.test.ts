/** Users move a store that has work in it, on real processes. */

import { randomBytes, randomUUID } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { download, MiB, sha256 } from "../support/bytes.ts";
import { behindPgBouncer } from "../support/pgbouncer.ts";
import { spawnCli } from "../support/process.ts";
import { freshPostgres, freshSqlite, TEST_SECRET } from "../support/stores.ts";
import { artifactText } from "../support/wire.ts";
import { NO_SECRET, pathOf, scene } from "./scene.ts";

const TOKEN = "tok-4f9a1c7e2b8d";
/** A task that waited for this lease to run out would outlast the test. */
const LONG_LEASE = ["--lease", "10m"];

/** Leaves one of each kind of work in the store, and gives a check that it all carries on. */
async function startWork(user, { wire }) {
  const [messageId, bytes] = [randomUUID(), randomBytes(2.5 * MiB)];
  const parked = await wire.send("question", { messageId });
  const withFile = await wire.send([{ text: "quick" }, { raw: bytes.toString("base64") }]);

  const authorized = await wire.start("credential");
  await wire.until(authorized.id, "AUTH_REQUIRED");
  await wire.supply(authorized.id, "crm", TOKEN);
  await wire.until(authorized.id, "INPUT_REQUIRED");

  const midStep = await wire.start("midStep");
  await expect.poll(async () => artifactText(await wire.get(midStep.id), "out")).toBe("one ");

  return async ({ wire }) => {
    expect(await wire.get(parked.id)).toEqual(parked);
    expect((await wire.send("question", { messageId })).id).toBe(parked.id);
    expect(artifactText(await wire.send("teal", { taskId: parked.id }))).toBe("teal");
    expect(user.stepsOf(parked)).toEqual(["before"]);

    const revealed = artifactText(await wire.send("yes", { taskId: authorized.id }));
    expect([...revealed].reverse().join("")).toBe(TOKEN);

    const { url } = (await wire.get(withFile.id)).history[0].parts[1];
    expect(sha256(await download(url))).toBe(sha256(bytes));

    expect(artifactText(await wire.until(midStep.id, "COMPLETED"), "out")).toBe("one two");
    expect(user.stepsOf(midStep)).toEqual(["first", "second", "second"]);
    expect((await wire.list()).totalSize).toBe(4);
  };
}

test("a user moves a SQLite store with a parked task to PostgreSQL and answers it there", async () => {
  const [user, sqlite, postgres] = [scene(), "sqlite:.longhaul/tasks.db", freshPostgres()];
  const old = await user.serve(sqlite, { ...NO_SECRET, HANG: "1" }, LONG_LEASE);
  const carriesOn = await startWork(user, old);
  await old.kill();

  expect((await user.succeeds(["export", "all.jsonl"], NO_SECRET)).stderr).toContain("4 tasks");
  const key = readFileSync(user.file(".longhaul/tasks.db.key"), "utf8").trim();
  const text = readFileSync(user.file("all.jsonl"), "utf8");
  expect([text.includes(key), text.includes(TOKEN)]).toEqual([false, false]);
  expect(statSync(user.file("all.jsonl")).mode & 0o777).toBe(0o600);

  const command = ["import", "all.jsonl", "--store", postgres];
  const advice = /--key-file \S+/.exec(await user.fails(command, NO_SECRET))[0];
  const { stderr } = await user.succeeds([...command, ...advice.split(" ")], NO_SECRET);
  expect(stderr).toMatch(/Imported 4 tasks .* LONGHAUL_SECRET set to the text of .*tasks.db.key/);

  await carriesOn(await user.serve(postgres, { LONGHAUL_SECRET: key }, LONG_LEASE));
});

test("a live PostgreSQL store behind PgBouncer moves to SQLite through a pipe", async () => {
  const [user, sqlite] = [scene(), freshSqlite()];
  const { url: postgres } = await behindPgBouncer(freshPostgres());
  const old = await user.serve(postgres, { HANG: "1" }, LONG_LEASE);
  const carriesOn = await startWork(user, old);

  const exporting = spawnCli(["export", "--store", postgres], { env: NO_SECRET });
  const importing = spawnCli(["import", "--store", sqlite]);
  exporting.child.stdout.pipe(importing.child.stdin);
  expect(await importing.exited).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("Serve it with the same LONGHAUL_SECRET"),
  });
  expect((await exporting.exited).stdout.includes(TEST_SECRET)).toBe(false);
  expect(existsSync(`${pathOf(sqlite)}.key`)).toBe(false);
  await old.kill();

  await carriesOn(await user.serve(sqlite));
});

test("a key that is given as a file is left beside a new SQLite store, so its server starts", async () => {
  const [user, from, to] = [scene(), freshSqlite(), freshSqlite()];
  const carriesOn = await startWork(user, await user.serve(from, { ...NO_SECRET, HANG: "1" }));

  await user.succeeds(["export", "all.jsonl", "--store", from]);
  await user.succeeds(["import", "all.jsonl", "--store", to, "--key-file", `${pathOf(from)}.key`]);
  expect(statSync(`${pathOf(to)}.key`).mode & 0o777).toBe(0o600);

  await carriesOn(await user.serve(to, NO_SECRET));
});

test("a backup of a live store opens with its own key file, and its work carries on", async () => {
  const [user, store] = [scene(), freshSqlite()];
  const carriesOn = await startWork(user, await user.serve(store, { ...NO_SECRET, HANG: "1" }));

  await user.succeeds(["backup", "backups/monday.db", "--store", store], NO_SECRET);

  await carriesOn(await user.serve("sqlite:backups/monday.db", NO_SECRET));
});
