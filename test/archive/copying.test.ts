/** Backup and export: one moment of a store, with nothing harmed on either side. */

import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import Sqlite from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { createFile } from "../../src/archive/new-file.ts";
import { parseLocation } from "../../src/store/location.ts";
import { MiB, sha256 } from "../support/bytes.ts";
import { PASSWORD, query } from "../support/postgres.ts";
import { spawnCli } from "../support/process.ts";
import { freshPostgres, freshSqlite } from "../support/stores.ts";
import { artifactText } from "../support/wire.ts";
import { NO_SECRET, pathOf, STORES, scene, withTables } from "./scene.ts";

/** In a copy of more than one moment, some task's row would disagree with its log. */
async function expectOneMoment(store) {
  const [rows, logs] = await withTables(store, (db) =>
    Promise.all([
      db.selectFrom("tasks").select(["id", "generation"]).orderBy("id").execute(),
      db
        .selectFrom("events")
        .select(["task_id as id", db.fn.max("generation").as("generation")])
        .groupBy("task_id")
        .orderBy("task_id")
        .execute(),
    ]),
  );
  expect(rows.length).toBeGreaterThan(0);
  expect(logs).toEqual(rows);
}

/** More than any buffer on the way holds, in the table that is copied first. */
function addBulk(store) {
  const pieces = Array.from({ length: 16 }, (_, place) => ({
    blob_id: "bulk",
    place,
    bytes: Buffer.alloc(MiB),
  }));
  return withTables(store, (db) => db.insertInto("blob_pieces").values(pieces).execute());
}

async function storeWithTask(user, store = freshSqlite(), env = NO_SECRET) {
  const server = await user.serve(store, env);
  await server.wire.send("question");
  await server.kill();
  return store;
}

describe("backup", () => {
  test("finishes while the server writes without pause, and the copy is whole and resumes", async () => {
    const [user, store] = [scene(), freshSqlite()];
    await addBulk(store);
    const busy = await user.serve(store, { ...NO_SECRET, HANG: "1" });
    const floods = await Promise.all([1, 2, 3].map(() => busy.wire.start("flood")));
    await expect.poll(() => floods.flatMap(user.stepsOf)).toHaveLength(3);

    await user.succeeds(["backup", "out/copy.db", "--store", store], NO_SECRET);
    const { tasks } = await busy.wire.list({ status: "TASK_STATE_WORKING" });
    expect(tasks).toHaveLength(3);
    await busy.kill();

    expect(readdirSync(user.file("out")).sort()).toEqual(["copy.db", "copy.db.key"]);
    const modes = ["out", "out/copy.db", "out/copy.db.key"].map(
      (name) => statSync(user.file(name)).mode & 0o777,
    );
    expect(modes).toEqual([0o700, 0o600, 0o600]);
    const copy = `sqlite:${user.file("out/copy.db")}`;
    await expectOneMoment(copy);
    const { wire } = await user.serve(copy, NO_SECRET);
    for (const { id } of floods) await wire.until(id, "COMPLETED");
  });

  test("writes down no key from the environment, and copies no key file that is not the store's", async () => {
    const user = scene();
    const store = await storeWithTask(user, freshSqlite(), {});
    writeFileSync(`${pathOf(store)}.key`, "left by an earlier store\n");

    const { stderr } = await user.succeeds(["backup", "out/copy.db", "--store", store]);

    expect(stderr).toContain("the copy needs the same LONGHAUL_SECRET");
    expect(readdirSync(user.file("out"))).toEqual(["copy.db"]);
  });

  test("sends a PostgreSQL user to export", async () => {
    const said = await scene().fails(["backup", "copy.db", "--store", freshPostgres()]);
    expect(said).toContain("use `longhaul export` or pg_dump");
  });
});

describe.each(STORES)("export from %s", (_, fresh) => {
  test("is of one moment, and a reader that stalls does not hold up the server", async () => {
    const [user, store, to] = [scene(), fresh(), freshSqlite()];
    await addBulk(store);
    const { wire } = await user.serve(store);
    const parked = await wire.send("question");

    const exporting = spawnCli(["export", "--store", store]);
    await once(exporting.child.stdout, "data");
    exporting.child.stdout.pause();
    expect(artifactText(await wire.send("teal", { taskId: parked.id }))).toBe("teal");
    await wire.send("quick");
    expect(exporting.child.exitCode).toBe(null);
    exporting.child.stdout.resume();
    writeFileSync(user.file("all.jsonl"), (await exporting.exited).stdout);

    await user.succeeds(["import", "all.jsonl", "--store", to]);
    await expectOneMoment(to);
    const { tasks } = await (await user.serve(to)).wire.list();
    expect(tasks).toMatchObject([{ id: parked.id, status: parked.status }]);
  });

  test("fails in words when its reader goes away", async () => {
    const store = fresh();
    await addBulk(store);
    const exporting = spawnCli(["export", "--store", store]);
    await once(exporting.child.stdout, "data");
    exporting.child.stdout.destroy();

    expect(await exporting.exited).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^longhaul: Cannot write the export: .*\n$/),
    });
  });
});

test("an export whose database connection is lost leaves no trailer", async () => {
  const store = freshPostgres();
  await addBulk(store);
  const name = parseLocation(store).schema;
  const exporting = spawnCli(["export", "--store", `${store}&application_name=${name}`]);
  await once(exporting.child.stdout, "data");
  exporting.child.stdout.pause();
  const cut = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1";
  expect(await query(store, cut, [name])).toHaveLength(1);
  exporting.child.stdout.resume();

  const { code, stdout, stderr } = await exporting.exited;
  expect([code, stdout.includes('{"counts":')]).toEqual([1, false]);
  expect(stderr).toMatch(/^longhaul: Cannot use PostgreSQL at .*\n$/);
});

describe.each(["backup", "export"])("%s", (command) => {
  test("changes no byte of a store whose server was killed", async () => {
    const user = scene();
    const store = await storeWithTask(user);
    const hashes = () => ["", "-wal"].map((end) => sha256(readFileSync(pathOf(store) + end)));
    const before = hashes();

    expect((await user.succeeds([command, "copy", "--store", store])).stderr).toContain("1 task ");
    expect(hashes()).toEqual(before);
  });

  test("creates no store that does not exist, and copies no other file", async () => {
    const user = scene();
    writeFileSync(user.file("notes.txt"), "not a database, though long enough to be taken for one");
    new Sqlite(user.file("other.db")).exec("CREATE TABLE tasks (id)").close();

    expect(await user.fails([command, "copy"])).toMatch(/no Longhaul store at .*tasks.db/);
    for (const [store, cause] of [
      ["sqlite:notes.txt", "file is not a database"],
      ["sqlite:other.db", "another program's database"],
      ["memory", "only inside its server"],
    ]) {
      expect(await user.fails([command, "copy", "--store", store])).toContain(cause);
    }
    expect(readdirSync(user.cwd).sort()).toEqual(["notes.txt", "other.db"]);
  });

  test("replaces nothing", async () => {
    const user = scene();
    const store = await storeWithTask(user);
    const others = command === "backup" ? ["b.key", "c-wal"] : [];
    mkdirSync(user.file("out"));

    for (const name of ["a", ...others]) {
      writeFileSync(user.file(`out/${name}`), "precious");
      const said = await user.fails([command, `out/${name[0]}`, "--store", store]);
      expect(said).toContain(`out/${name} already exists`);
      expect(readFileSync(user.file(`out/${name}`), "utf8")).toBe("precious");
    }
    expect(await user.fails([command, "out", "--store", store])).toContain("out is a folder");
    expect(readdirSync(user.file("out")).sort()).toEqual(["a", ...others]);
  });
});

test("export creates no PostgreSQL schema that does not exist", async () => {
  const store = freshPostgres();
  const { schema } = parseLocation(store);
  expect(await scene().fails(["export", "--store", store])).toContain(`in the schema ${schema}`);
  expect(await query(store, "SELECT FROM pg_namespace WHERE nspname = $1", [schema])).toEqual([]);
});

test("the store is the options file's, and what that file prints stays out of the export", async () => {
  const user = scene();
  const store = await storeWithTask(user);
  const options = `console.log("loading"); setInterval(() => {}, 1000); export default ${JSON.stringify({ store })};`;
  writeFileSync(user.file("longhaul.config.mjs"), options);

  const { stdout, stderr } = await user.succeeds(["export"]);

  expect(stdout).toMatch(/^\{"longhaul":"export"/);
  expect(stderr).toContain("Exported 1 task ");
});

test("a password is not printed, wherever in the command it was put", async () => {
  const [user, store] = [scene(), freshPostgres()];
  const wrong = store.replace(PASSWORD, `${PASSWORD}-wrong`);
  await user.succeeds(["export", "all.jsonl", "--store", await storeWithTask(user, undefined, {})]);

  for (const [args, cause] of [
    [["export", "--store", wrong], "password authentication failed"],
    [["import", "all.jsonl", "--store", wrong], "password authentication failed"],
    [["export", store], "Give the store with --store"],
    [["import", "all.jsonl", store], "too many arguments"],
    [["import", "all.jsonl", `--to=${store}`], "unknown option '--to'"],
  ]) {
    const { code, stdout, stderr } = await spawnCli(args, { cwd: user.cwd }).exited;
    expect([code, stdout]).toEqual([1, ""]);
    expect(stderr).toContain(cause);
    expect(stderr).not.toContain(PASSWORD);
  }
});

test("a file has its name only once it is whole, and never one that was taken meanwhile", async () => {
  const user = scene();
  const failing = createFile(user.file("copy"), async (file) => {
    await file.writeFile("half");
    expect(readdirSync(user.cwd)).toEqual([expect.stringMatching(/^copy\.\w+\.partial$/)]);
    throw new Error("no space left on device");
  });
  await expect(failing).rejects.toThrow(/Cannot write .*copy: no space left on device/);
  expect(readdirSync(user.cwd)).toEqual([]);

  const overtaken = createFile(user.file("copy"), async () =>
    writeFileSync(user.file("copy"), "theirs"),
  );
  await expect(overtaken).rejects.toThrow("already exists");
  expect(readdirSync(user.cwd)).toEqual(["copy"]);
  expect(readFileSync(user.file("copy"), "utf8")).toBe("theirs");
});
