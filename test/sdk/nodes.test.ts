/** Executors whose process dies, and tasks that move between nodes. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { forever, gate } from "../support/gate.ts";
import { runCli, spawnServer } from "../support/process.ts";
import { freshPostgres, freshSqlite } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText, fold, statusText } from "../support/wire.ts";
import { asks, serveExecutor } from "./scene.ts";

const CONFIG = fileURLToPath(new URL("config.mjs", import.meta.url));

test("after kill -9, a running task fails or runs again as declared, and a parked one goes on", async () => {
  const stage = tempDir();
  const args = ["--config", CONFIG, "--store", freshSqlite()];
  async function serve() {
    const { wire, url, kill } = await spawnServer(args, { env: { STAGE: stage } });
    return { kill, fail: wire.at(`${url}/agents/fail`), rerun: wire.at(`${url}/agents/rerun`) };
  }
  async function inSecondTurn(wire) {
    const { id } = await wire.send("go");
    await wire.start("Alien", { taskId: id });
    await expect.poll(async () => (await wire.get(id)).artifacts).toHaveLength(2);
    return id;
  }

  const first = await serve();
  const [unsafe, safe] = [await inSecondTurn(first.fail), await inSecondTurn(first.rerun)];
  const parked = await first.fail.send("go");
  await first.kill();

  writeFileSync(join(stage, "journal"), "");
  writeFileSync(join(stage, "go"), "");
  const { fail, rerun } = await serve();

  const failed = await fail.until(unsafe, "FAILED");
  expect(statusText(failed)).toMatch(/server crashed.*not declared safe to run again/);
  expect(artifactText(failed, "out")).toBe("asked one ");

  // No artifact is doubled, not even the one whose id is random.
  const { artifacts } = await rerun.until(safe, "COMPLETED");
  expect(artifacts.map(({ parts }) => parts)).toEqual([
    [{ text: "asked one two" }],
    [{ text: "notes" }],
  ]);
  expect(fold(await (await rerun.replay(safe)).all()).artifacts).toEqual(artifacts);
  expect(readFileSync(join(stage, "journal"), "utf8")).toBe(`execute ${safe}\n`);

  expect(artifactText(await fail.send("Heat", { taskId: parked.id }), "out")).toBe("asked one two");
});

describe("on PostgreSQL", () => {
  async function twoNodes(run) {
    const store = freshPostgres();
    return [await serveExecutor(run, {}, { store }), await serveExecutor(run, {}, { store })];
  }

  test("a cancel on another node calls cancelTask on the one that runs the task", async () => {
    const [runner, other] = await twoNodes(({ begin }) => begin() ?? forever());
    const { id } = await runner.wire.start();
    await other.wire.cancel(id);
    await expect.poll(() => runner.cancelled).toEqual([id]);
    expect(other.cancelled).toEqual([]);
  });

  test("it also reaches a call that is waiting in memory while its task is parked", async () => {
    const [runner, other] = await twoNodes((turn) => asks("AUTH_REQUIRED")(turn) ?? forever());
    const { id } = await runner.wire.send("go");
    await other.wire.cancel(id);
    await expect.poll(() => runner.cancelled).toEqual([id]);
  });

  test("a cancel that finds the task running, and lands once it has parked, calls cancelTask", async () => {
    const [working, cancelling] = [gate(), gate()];
    const run = (turn) => working.pass().then(() => asks("INPUT_REQUIRED")(turn));
    const tamper = (adapter) => ({
      ...adapter,
      commit: (batch) => cancelling.pass().then(() => adapter.commit(batch)),
    });
    const store = freshPostgres();
    const runner = await serveExecutor(run, {}, { store });
    const other = await serveExecutor(run, {}, { store, tamper });
    const asked = runner.wire.send("go");
    await working.reached;

    const [{ id }] = (await other.wire.list()).tasks;
    const cancelled = other.wire.cancel(id);
    await cancelling.reached;
    working.open();
    await asked;
    cancelling.open();
    await cancelled;
    await expect.poll(() => [...runner.cancelled, ...other.cancelled]).toEqual([id]);
  });

  test("another node takes the follow-up", async () => {
    const [first, second] = await twoNodes(asks("INPUT_REQUIRED"));
    const { id } = await first.wire.send("go");
    await first.server.close();
    expect(statusText(await second.wire.send("Alien", { taskId: id }))).toBe("Got Alien");
  });
});

test("serving a bare executor says how to wrap it", async () => {
  const file = join(tempDir(), "executor.mjs");
  writeFileSync(file, "export default { async execute() {}, async cancelTask() {} };");
  const { stderr } = await runCli(["serve", file, "--store", "memory", "--port", "0"]);
  expect(stderr).toContain("fromExecutor(executor, card)");
});
