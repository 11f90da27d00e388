import { expect, onTestFinished, test, vi } from "vitest";
import { refusal } from "../support/wire.ts";
import { askOnce, echo, overEachBinding, range } from "./scene.ts";

const idsOf = ({ tasks }) => tasks.map((task) => task.id);
const askIfTold = (task) => (task.input.text === "ask" ? askOnce(task) : "done");

/** Stops the clock, and gives a way to move it on. */
function stopClock() {
  let now = Date.now();
  const clock = vi.spyOn(Date, "now").mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  return () => now++;
}

overEachBinding((start) => {
  test("N1: an empty list has all four fields", async () => {
    const { wire } = await start(echo);
    expect(await wire.list()).toEqual({ tasks: [], nextPageToken: "", pageSize: 50, totalSize: 0 });
  });

  test("N2: tasks that share a timestamp are paged once each, newest status first", async () => {
    const { wire } = await start(echo);
    const tick = stopClock();
    const oldest = await wire.send("go");
    tick();
    const same = await Promise.all(range(1, 5).map(() => wire.send("go")));
    tick();
    const newest = await wire.send("go");
    expect(new Set(same.map((task) => task.status.timestamp)).size).toBe(1);

    const pages = [await wire.list({ pageSize: 2 })];
    while (pages.at(-1).nextPageToken) {
      pages.push(await wire.list({ pageSize: 2, pageToken: pages.at(-1).nextPageToken }));
    }
    const ids = pages.flatMap(idsOf);
    expect(pages.map((page) => page.totalSize)).toEqual([7, 7, 7, 7]);
    expect([ids.shift(), ids.pop()]).toEqual([newest.id, oldest.id]);
    expect(ids.sort()).toEqual(idsOf({ tasks: same }).sort());
  });

  test("N3: filters by context, state and time, which includes its boundary", async () => {
    const { wire } = await start(askIfTold);
    const tick = stopClock();
    const tasks = [];
    for (const [text, contextId] of [
      ["go", "x"],
      ["ask", "x"],
      ["go", "y"],
    ]) {
      tasks.push(await wire.send(text, { contextId }));
      tick();
    }
    const boundary = tasks[1].status.timestamp;
    const anHourOn = new Date(Date.parse(boundary) + 3_600_000).toISOString();

    for (const [filter, expected] of [
      [{ contextId: "x" }, [1, 0]],
      [{ context_id: "y" }, [2]],
      [{ contextId: "x' OR '1'='1" }, []],
      [{ status: "TASK_STATE_COMPLETED" }, [2, 0]],
      [{ status: "input-required" }, [1]],
      [{ status: "TASK_STATE_UNSPECIFIED", contextId: "", pageToken: "" }, [2, 1, 0]],
      [{ statusTimestampAfter: boundary }, [2, 1]],
      [{ statusTimestampAfter: boundary.replace("Z", "") }, [2, 1]],
      [{ statusTimestampAfter: anHourOn.replace("Z", "+01:00") }, [2, 1]],
      [{ contextId: "x", status: "completed", statusTimestampAfter: boundary }, []],
    ]) {
      const page = await wire.list(filter);
      expect(idsOf(page), JSON.stringify(filter)).toEqual(expected.map((at) => tasks[at].id));
      expect(page.totalSize).toBe(expected.length);
    }
  });

  test("N4: artifacts are listed only on request", async () => {
    const { wire } = await start(askIfTold);
    const [done, asking] = [await wire.send("go"), await wire.send("ask")];
    const { artifacts: _, ...bare } = done;

    expect((await wire.list({ status: "completed" })).tasks).toEqual([bare]);
    const { tasks } = await wire.list({ includeArtifacts: true });
    expect(tasks).toContainEqual(done);
    expect(tasks).toContainEqual({ ...asking, artifacts: [] });
  });

  test.each([
    ["pageToken", "garbage"],
    ["pageSize", -1],
    ["pageSize", 1.5],
    ["pageSize", "many"],
    ["status", "TASK_STATE_DONE"],
    ["statusTimestampAfter", "yesterday"],
    ["includeArtifacts", "maybe"],
  ])("N4: %s %s is refused by name", async (field, value) => {
    const { wire } = await start(echo);
    const error = await refusal(wire.list({ [field]: value }));
    expect(error).toMatchObject({ reason: "INVALID_PARAMS", field });
  });

  test("a page holds 50 unless told, and never more than 100", async () => {
    const { wire } = await start(echo);
    await Promise.all(range(1, 101).map(() => wire.send("go")));
    for (const [asked, size] of [
      [undefined, 50],
      [0, 50],
      [100, 100],
      [1_000_000, 100],
    ]) {
      const { tasks, pageSize, totalSize } = await wire.list({ pageSize: asked });
      expect([tasks.length, pageSize, totalSize]).toEqual([size, size, 101]);
    }
  });

  test("a token past the end gives an empty page and no further token", async () => {
    const { wire } = await start(askOnce);
    const tick = stopClock();
    const older = await wire.send("go");
    tick();
    await wire.send("go");
    const { nextPageToken: pageToken } = await wire.list({ pageSize: 1 });
    tick();
    await wire.cancel(older.id);

    expect(await wire.list({ pageToken })).toMatchObject({ tasks: [], nextPageToken: "" });
  });
});
