/** A server that has been away for days. */

import { describe, expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { startHook, startWithHook } from "../support/hook.ts";
import { countRows, movableClock, startServer } from "../support/server.ts";
import { artifactText, statusText } from "../support/wire.ts";

const DAY = 86_400_000;
const FILE = { raw: btoa("a scan") };

/** `returnAfter` stops the server, and starts it again that much later. */
async function startAbsentee(agent, options = {}) {
  const clock = movableClock();
  const running = await startServer(agent, { ...options, clock });
  async function returnAfter(absence) {
    await running.server.close();
    clock.advance(absence);
    return running.restart();
  }
  return { ...running, returnAfter };
}

async function untilParked({ adapter }, count) {
  const parked = adapter.db
    .selectFrom("tasks")
    .select("id")
    .where("holder", "is", null)
    .where("state", "!=", "TASK_STATE_SUBMITTED");
  await expect.poll(() => parked.execute()).toHaveLength(count);
}

describe("after a long absence", () => {
  test("a task whose deadline has passed runs no further step", async () => {
    const charged = [];
    const running = await startAbsentee({
      deadline: "1d",
      async run(task) {
        await task.sleep("wait", "1h");
        await task.step("charge", () => void charged.push(task.id));
      },
    });
    // More than one sweep of deadlines takes.
    const tasks = await Promise.all(Array.from({ length: 250 }, () => running.wire.start()));
    await untilParked(running, tasks.length);

    const again = await running.returnAfter(2 * DAY);
    const live = again.adapter.db.selectFrom("tasks").select("id").where("dueAt", "is not", null);
    await expect.poll(() => live.execute()).toEqual([]);
    expect(charged.length).toBe(0);
    expect(statusText(await again.wire.get(tasks[0].id))).toContain("passed its deadline of 1 day");
  });

  test("a webhook that had failed once is not given up at its next failure", async () => {
    const hook = await startHook(() => 503);
    const running = await startAbsentee(() => "done", { webhooks: { allow: ["127.0.0.1"] } });
    const { id } = await startWithHook(running.wire, hook);
    const webhook = async ({ server }) => (await server.webhooks.ofTask(id))[0];
    await expect.poll(async () => (await webhook(running)).attempts).not.toEqual([]);

    const again = await running.returnAfter(2 * DAY);
    const lastTry = async () => +new Date((await webhook(again)).attempts.at(-1).at);
    await expect.poll(lastTry).toBeGreaterThan(Date.now() + DAY);
    expect((await webhook(again)).state).toBe("retrying");
  });

  test("a file in a step's result has a link that works", async () => {
    async function run(task) {
      const file = await task.step("choose", () => task.input.files[0]);
      await task.sleep("wait", "30d");
      return task.step("fetch", async () => (await fetch(file.url)).text());
    }
    const running = await startAbsentee(run, { files: { inlineBytes: 1 } });
    const { id } = await running.wire.start([FILE]);
    await untilParked(running, 1);

    const { wire } = await running.returnAfter(40 * DAY);
    expect(artifactText(await wire.until(id, "COMPLETED"))).toBe("a scan");
  });

  test.each(["task", "reply"])(
    "retention spares the file of a %s that a live task has read",
    async (kind) => {
      const agent = {
        reply: ({ files }) => (kind === "reply" && files.length > 0 ? "noted" : undefined),
        async run(task) {
          if (task.input.text !== "read") return "noted";
          const [first] = await task.conversation("so far");
          await task.ask("go on", "Now?", { timeout: "90d" });
          return task.step("read", () => first.files[0].readText());
        },
      };
      const retention = [{ after: "30d", onlyIfReceived: false }];
      const running = await startAbsentee(agent, { files: { inlineBytes: 1 }, retention });
      const { contextId } = await running.wire.send([FILE]);
      await running.wire.send("one with no file", { contextId });
      const { id } = await running.wire.send("read", { contextId });

      const again = await running.returnAfter(40 * DAY);
      const hasSwept = () => again.logs.some(({ msg }) => msg === "removed by retention");
      await expect.poll(hasSwept).toBe(true);
      expect((await countRows(again, "tasks")) + (await countRows(again, "replies"))).toBe(2);
      expect(artifactText(await again.wire.send("yes", { taskId: id }))).toBe("a scan");

      const last = await again.restart();
      await expect.poll(() => countRows(last, "blobs")).toBe(0);
    },
  );

  test("a step that was frozen with its process has not stalled", async () => {
    const clock = movableClock();
    // The stall alarm is rung by hand, as a process that thaws rings it.
    const alarms = [];
    const after = (delay, ring, kind) =>
      delay > 3_000_000 ? void alarms.push(ring) : clock.after(delay, ring, kind);
    const work = gate();
    const { wire } = await startServer((task) => task.step("work", work.pass), {
      clock: { ...clock, after },
    });
    const { id } = await wire.start();
    await work.reached;

    clock.advance(2 * DAY);
    expect(alarms).toHaveLength(1);
    alarms.pop()();
    work.open();
    await expect.poll(async () => (await wire.get(id)).status.state).toMatch(/COMPLETED|FAILED/);
    expect(statusText(await wire.get(id))).toBeUndefined();
  });
});
