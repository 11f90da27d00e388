import { serve } from "longhaul";
import { expect, onTestFinished, test, vi } from "vitest";
import { gate } from "../support/gate.ts";
import { movableClock, startServer, testAgent } from "../support/server.ts";
import { freshPostgres, TEST_SECRET } from "../support/stores.ts";
import { Wire } from "../support/wire.ts";

const HOUR = 60 * 60 * 1000;

test("a node that freezes while its clock is put back checks its lease before the next step", async () => {
  const clock = movableClock();
  const happened = [];
  const tamper = (adapter) => ({
    ...adapter,
    commit(batch) {
      if (batch.some(({ create, schedule }) => !create && schedule?.kind === "hold"))
        happened.push("checked");
      return adapter.commit(batch);
    },
  });
  const run = async (task) => {
    await task.step("first", () => {});
    clock.advance(-HOUR);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 350);
    happened.push("thawed");
    await task.step("second", () => happened.push("began"));
  };
  const { wire } = await startServer(run, { clock, tamper, lease: 300 });

  await wire.send("go");
  expect(happened.slice(happened.indexOf("thawed")).slice(0, 3)).toEqual([
    "thawed",
    "checked",
    "began",
  ]);
});

test.each([
  ["ahead of", 48 * HOUR],
  ["behind", -48 * HOUR],
])("a node whose clock is days %s its database's wakes a task once, on time", async (_, skew) => {
  const { now } = Date;
  const skewed = vi.spyOn(Date, "now").mockImplementation(() => now() + skew);
  onTestFinished(() => skewed.mockRestore());
  let runs = 0;
  const agents = [testAgent((task) => ++runs && task.sleep("nap", 700))];
  const store = await freshPostgres();
  const server = await serve({ agents, store, port: 0, secret: TEST_SECRET, log: "silent" });
  onTestFinished(() => server.close());

  const { status } = await new Wire(server.url).send("go");
  expect(Math.abs(Date.parse(status.timestamp) - now())).toBeLessThan(HOUR);
  expect(runs).toBeLessThanOrEqual(2);
});

test("a backlog that has cleared is counted again after the clock is put back", async () => {
  const clock = movableClock();
  const held = gate();
  const run = (task) => task.step("work", () => (task.input.text === "hold" ? held.pass() : hang));
  const hang = new Promise(() => {});
  const { wire } = await startServer({ concurrency: 1, run }, { clock, limits: { backlog: 1 } });
  await wire.start("hold");
  const queued = await wire.start("hang");
  held.open();
  await wire.until(queued.id, "WORKING");

  clock.advance(-HOUR);
  expect((await wire.start("hang")).status.state).toBe("TASK_STATE_SUBMITTED");
});
