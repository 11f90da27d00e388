import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { ProtocolError } from "../../src/protocol/errors.ts";
import { parseLocation } from "../../src/store/location.ts";
import { createPool } from "../../src/store/postgres/connection.ts";
import { CAN_FILL_DISK } from "../support/full-disk.ts";
import { gate } from "../support/gate.ts";
import { startPostgres } from "../support/postgres.ts";
import { movableClock, startServer } from "../support/server.ts";
import { POSTGRES_URL } from "../support/stores.ts";
import { artifactText } from "../support/wire.ts";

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
