import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { ProtocolError } from "../../src/protocol/errors.ts";
import { parseLocation } from "../../src/store/location.ts";
import { createPool } from "../../src/store/postgres/connection.ts";
import { LEASE_MS, Node } from "../chaos/node.ts";
import { CAN_FILL_DISK, setDiskFull } from "../support/full-disk.ts";
import { gate } from "../support/gate.ts";
import { freePort } from "../support/ports.ts";
import { startPostgres } from "../support/postgres.ts";
import { movableClock, startServer } from "../support/server.ts";
import { freshSqlite, POSTGRES_URL } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText, Wire } from "../support/wire.ts";

const MINUTE = 60_000;
const RETRYABLE = { data: [{ reason: "UNAVAILABLE" }] };

/** Calls `listener` with each query's tree, once the query has run. */
function afterQueries(listener) {
  const trees = new WeakMap();
  const plugin = {
    transformQuery: ({ queryId, node }) => trees.set(queryId, node) && node,
    async transformResult({ queryId, result }) {
      listener(trees.get(queryId));
      return result;
    },
  };
  return (adapter) => ({ ...adapter, db: adapter.db.withPlugin(plugin) });
}

test("while SQLite is full, callers are told to retry and finished steps are kept", async () => {
  const midway = gate();
  const large = "x".repeat(200_000);
  let runs = 0;
  const { wire, adapter } = await startServer(
    (task) => task.step("work", () => ++runs && midway.pass().then(() => large)),
    { store: "memory", lease: "10m" },
  );
  const limit = (pages) => sql.raw(`PRAGMA max_page_count = ${pages}`).execute(adapter.db);
  const { id } = await wire.start();
  await midway.reached;
  const watcher = await wire.subscribe(id);

  await limit(1);
  await expect(wire.send(large)).rejects.toMatchObject(RETRYABLE);
  const file = { raw: Buffer.alloc(500_000).toString("base64") };
  await expect(wire.send([file])).rejects.toMatchObject(RETRYABLE);
  midway.open();
  await expect(watcher.all()).rejects.toMatchObject(RETRYABLE);

  await limit(1_000_000);
  expect(artifactText(await wire.until(id, "COMPLETED"))).toBe(large);
  expect(runs).toBe(1);
});

test.skipIf(!POSTGRES_URL || !CAN_FILL_DISK)(
  "a write that PostgreSQL's disk refuses is an outage, though it calls it an internal error",
  async () => {
    const postgres = await startPostgres();
    const { run, close } = createPool(parseLocation(postgres.url));
    onTestFinished(() => close().then(postgres.stop));
    await run("CREATE TABLE notes AS SELECT 1 AS n");

    await postgres.fillDisk();
    await expect(run("INSERT INTO notes SELECT generate_series(1, 1000)")).rejects.toMatchObject({
      code: "UNAVAILABLE",
      cause: { code: "XX000" },
    });
  },
);

test("a node whose every renewal takes longer than a lease does not take over its own tasks", async () => {
  const clock = movableClock();
  const midway = gate();
  let [runs, slowWrites] = [0, undefined];
  const tamper = afterQueries(({ kind }) => {
    if (slowWrites === undefined || kind !== "UpdateQueryNode") return;
    slowWrites++;
    clock.advance(2 * MINUTE);
  });
  const { wire } = await startServer((task) => task.step("work", () => ++runs && midway.pass()), {
    clock,
    tamper,
    lease: MINUTE,
  });
  const { id } = await wire.start();
  await midway.reached;

  slowWrites = 0;
  clock.advance(MINUTE);
  await expect.poll(() => slowWrites).toBeGreaterThan(6);
  slowWrites = undefined;
  midway.open();
  await wire.until(id, "COMPLETED");
  expect(runs).toBe(1);
});

test("a task that is claimed just before an outage resumes after it, without losing its lease", async () => {
  let failures = 0;
  const tamper = afterQueries((tree) => {
    if (JSON.stringify(tree.from ?? "").includes('"checkpoints"') && failures++ < 2)
      throw new ProtocolError("UNAVAILABLE", "The store is unavailable");
  });
  const { wire } = await startServer((task) => task.sleep("nap", 700), { tamper, lease: "10m" });

  await wire.until((await wire.start()).id, "COMPLETED");
  expect(failures).toBeGreaterThan(2);
});

test("an outage that outlasts the stall timeout does not fail a task that is waiting for it to end", async () => {
  let [isDown, refusals] = [false, 0];
  const tamper = (adapter) => ({
    ...adapter,
    async commit(batch) {
      if (!isDown) return adapter.commit(batch);
      isDown = ++refusals < 8;
      throw new ProtocolError("UNAVAILABLE", "The store is unavailable");
    },
  });
  const run = (task) => task.step("work", () => (isDown = true));
  const { wire } = await startServer({ run, stallTimeout: 1000 }, { tamper });

  const { id } = await wire.start();
  await expect.poll(() => refusals).toBe(8);
  await wire.until(id, "COMPLETED");
});

test.skipIf(!CAN_FILL_DISK)("a server whose log is on the full disk too carries on", async () => {
  const [log, port] = [join(tempDir(), "log"), await freePort()];
  const node = new Node({ port, store: freshSqlite(), journal: [], log });
  onTestFinished(() => node.stop());
  await node.start();
  const send = () => new Wire(node.url).send([{ data: { stages: [] } }]);
  const logged = () => readFileSync(log, "utf8");
  await new Wire(node.url).start([
    { data: { stages: [[{ kind: "step", name: "a", ms: 60_000 }]] } },
  ]);

  await setDiskFull(node.pid, true);
  // Until a renewal has failed, and been logged.
  for (const until = Date.now() + LEASE_MS; Date.now() < until; )
    await expect(send()).rejects.toMatchObject(RETRYABLE);
  await setDiskFull(node.pid, false);

  expect((await send()).status.state).toBe("TASK_STATE_COMPLETED");
  // A task with no stages to read throws, which is logged behind the lines that waited.
  await new Wire(node.url).send("go");
  await expect.poll(logged).toContain("the agent threw");
  expect(node.deaths).toEqual([]);
});

test.skipIf(!CAN_FILL_DISK)(
  "a start on a full disk asks for room, not for a new store",
  async () => {
    const store = freshSqlite();
    await (await startServer(() => "done", { store })).server.close();

    const open = `import { openSqlite } from "./dist/store/sqlite/adapter.js";
    try { await openSqlite(process.argv[1], Date.now) } catch (error) { console.log(error.hint) }`;
    const node = [process.execPath, "--input-type=module", "-e", open, parseLocation(store).path];
    const { stdout } = spawnSync("prlimit", ["--fsize=0:", ...node], { encoding: "utf8" });
    expect(stdout).toMatch(/^Make room on its disk/);
  },
);
