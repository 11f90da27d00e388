import { expect, onTestFinished, test } from "vitest";
import { collectGarbage } from "../support/garbage.ts";
import { startServer } from "../support/server.ts";

/** Like a pooled connection, it outlives the step that opened it. */
function openResource() {
  return setInterval(() => {}, 60_000);
}

test("a parked task is not kept in memory by what one of its steps opened", async () => {
  let [run, resource] = [];
  onTestFinished(() => clearInterval(resource));
  const { wire } = await startServer(async (task) => {
    run = new WeakRef(task);
    await task.step("open", () => void (resource = openResource()));
    await task.ask("q", "?");
    return task.id;
  });

  await wire.send("go");
  await expect.poll(() => collectGarbage() ?? run.deref(), { interval: 200 }).toBeUndefined();
});
