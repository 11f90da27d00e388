/** Executors whose process dies, and tasks that move between nodes. */

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { forever } from "../support/gate.ts";
import { runCli, spawnServer } from "../support/process.ts";
import { freshPostgres, freshSqlite } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText, fold, statusText } from "../support/wire.ts";
import { asks, serveExecutor } from "./scene.ts";

const AGENT = fileURLToPath(new URL("agent.mjs", import.meta.url));

describe("after kill -9", () => {
  /** Kills the server in the task's second turn, and starts another. */
  async function crash(afterCrash) {
    const stage = tempDir();
    const args = [AGENT, "--store", freshSqlite()];
    const serve = () => spawnServer(args, { env: { STAGE: stage, AFTER_CRASH: afterCrash } });

    const { wire, kill } = await serve();
    const [{ id }, parked] = [await wire.send("go"), await wire.send("go")];
    await wire.start("Alien", { taskId: id });
    await expect.poll(async () => (await wire.get(id)).artifacts).toHaveLength(2);
    await kill();

    writeFileSync(join(stage, "journal"), "");
    writeFileSync(join(stage, "go"), "");
    const journal = () => readFileSync(join(stage, "journal"), "utf8");
    return { ...(await serve()), id, parked, journal };
  }

  test("a running task fails with that reason, and a parked one goes on", async () => {
    const { wire, id, parked, journal } = await crash("fail");
    const task = await wire.until(id, "FAILED");
    expect(statusText(task)).toMatch(/server crashed.*not declared safe to run again/);
    expect(artifactText(task, "out")).toBe("asked one ");
    expect(journal()).toBe("");

    expect(artifactText(await wire.send("Heat", { taskId: parked.id }), "out")).toBe(
      "asked one two",
    );
  });

  test("one that is safe to run again completes, with no artifact doubled", async () => {
    const { wire, id, journal } = await crash("rerun");
    const task = await wire.until(id, "COMPLETED");
    expect(task.artifacts.map(({ parts }) => parts)).toEqual([
      [{ text: "asked one two" }],
      [{ text: "notes" }],
    ]);
    expect(fold(await (await wire.replay(id)).all()).artifacts).toEqual(task.artifacts);
    expect(journal()).toBe("execute\n");
  });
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
