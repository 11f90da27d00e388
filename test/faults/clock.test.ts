import { expect, test } from "vitest";
import { movableClock, startServer } from "../support/server.ts";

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
