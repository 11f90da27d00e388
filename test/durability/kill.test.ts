import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { spawnCli, spawnServer } from "../support/process.ts";
import { freshStore, ON_POSTGRES } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText, fold, generationOf, statusText, userMessage } from "../support/wire.ts";

const AGENT = fileURLToPath(new URL("agents/worker.ts", import.meta.url));
const REPORT = Array.from({ length: 200 }, (_, index) => `${index},`).join("");

async function workshop(...holds) {
  const dir = tempDir();
  for (const name of holds) writeFileSync(join(dir, name), "");
  // On SQLite a restart must not wait for the lease, so there it is longer than any test.
  const args = [AGENT, "--store", await freshStore(), "--lease", ON_POSTGRES ? "1s" : "1h"];
  const options = { env: { WORK_DIR: dir } };
  const file = join(dir, "ledger");
  const ledger = () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);

  return {
    serve: (...more) => spawnServer([...args, ...more], options),
    launch: () => spawnCli(["serve", "--port", "0", ...args], options),
    release: (name) => rmSync(join(dir, name)),
    ledger,
    steps: () => ledger().map((line) => line.split(" ")[0]),
  };
}

async function finish(wire, id) {
  await wire.until(id, "INPUT_REQUIRED");
  return wire.send("yes", { taskId: id });
}

function expectWhole(task) {
  expect(task.status.state).toBe("TASK_STATE_COMPLETED");
  expect(artifactText(task, "report")).toBe(REPORT);
  expect(artifactText(task)).toBe(`${artifactText(task, "early")} yes`);
}

describe("after kill -9", () => {
  test("B1: mid-step, the task resumes at that step with the same key", async () => {
    const shop = await workshop("hold-step");
    const first = await shop.serve();
    const { id } = await first.wire.start();
    await expect.poll(shop.steps).toContain("second");
    const early = artifactText(await first.wire.get(id), "early");
    await first.kill();

    const { wire } = await shop.serve();
    expect(artifactText(await wire.get(id), "early")).toBe(early);
    shop.release("hold-step");
    expectWhole(await finish(wire, id));
    expect(shop.ledger()).toEqual(
      ["first", "second", "second", "write"].map((name) => `${name} ${id}:${name} 1`),
    );
  });

  test("while parked, the question is still there and can be answered", async () => {
    const shop = await workshop();
    const first = await shop.serve();
    const paused = await first.wire.send("go");
    await first.kill();

    const { wire } = await shop.serve();
    expect(await (await wire.subscribe(paused.id)).next()).toEqual({ task: paused });
    expectWhole(await finish(wire, paused.id));
    expect(shop.steps()).toEqual(["first", "second", "write"]);
  });

  test("mid-artifact, no text is doubled or missing, for a reader who resumes too", async () => {
    const shop = await workshop("hold-artifact");
    const first = await shop.serve();
    const { id } = await first.wire.send("go");
    const before = await first.wire.sendStream("yes", { taskId: id });
    const last = await before.until(
      (event) => event.artifactUpdate?.artifact.parts[0].text === "100,",
    );
    await first.kill();
    shop.release("hold-artifact");

    const { wire } = await shop.serve();
    const after = await (await wire.replay(id, generationOf(last))).all();
    expect(after[0].artifactUpdate.append).toBe(false);
    expectWhole(fold([...before.events, ...after]));
    expectWhole(await wire.get(id));
    expect(shop.steps()).toEqual(["first", "second", "write", "write"]);
  });

  test("H1: a send that is repeated finds its task", async () => {
    const shop = await workshop();
    const message = userMessage("go");
    const first = await shop.serve();
    const { task } = await first.wire.rpc("SendMessage", { message });
    await first.kill();

    expect(await (await shop.serve()).wire.rpc("SendMessage", { message })).toEqual({ task });
  });

  test("B2: more than a page each of waiting, running and parked tasks all carry on", async () => {
    const shop = await workshop("hold-innocent");
    const config = join(tempDir(), "config.mjs");
    writeFileSync(config, "export default { limits: { runningTasks: 110 } }");
    const many = (count, start) => Promise.all(Array.from({ length: count }, start));
    const count = async (wire, state) => (await wire.rpc("ListTasks", { status: state })).totalSize;

    const first = await shop.serve("--config", config);
    const parked = await many(110, () => first.wire.send("go"));
    await many(220, () => first.wire.start("innocent"));
    await expect.poll(() => count(first.wire, "WORKING")).toBe(110);
    expect(await count(first.wire, "SUBMITTED")).toBe(110);
    await first.kill();

    shop.release("hold-innocent");
    const { wire } = await shop.serve("--config", config);
    await expect.poll(() => count(wire, "COMPLETED")).toBe(220);
    for (const task of await Promise.all(parked.map(({ id }) => finish(wire, id))))
      expectWhole(task);
  });
});

test("a task that crashes its process five times fails, and the task beside it does not", async () => {
  const shop = await workshop("hold-poison", "hold-innocent");
  const first = await shop.serve();
  const innocent = await first.wire.start("innocent");
  const poison = await first.wire.start("poison");
  await expect.poll(shop.steps).toContain("poison");
  shop.release("hold-poison");
  await first.exited;
  for (let crash = 2; crash <= 5; crash++)
    expect((await shop.launch().exited).signal).toBe("SIGKILL");

  const { wire } = await shop.serve();
  shop.release("hold-innocent");
  expect(statusText(await wire.until(poison.id, "FAILED"))).toContain(
    "crashed its process 5 times",
  );
  expect(artifactText(await wire.until(innocent.id, "COMPLETED"))).toBe("fine");
  expect(shop.steps().filter((name) => name === "poison")).toHaveLength(5);
});
