import { describe, expect, onTestFinished, test, vi } from "vitest";
import { RetentionQueries } from "../../src/store/retention.ts";
import { TaskQueries } from "../../src/store/tasks.ts";
import { storeUnavailable } from "../../src/store/unavailable.ts";
import { countRows, movableClock, startServer } from "../support/server.ts";
import { userMessage, Wire } from "../support/wire.ts";

const DAY = 24 * 3_600_000;

const AGENT = {
  reply: ({ text }) => (text === "chat" ? new Uint8Array(300_000) : undefined),
  async run(task) {
    await task.step("work", () => 1);
    if (task.input.text === "wait") await task.ask("q", "?", { timeout: "1y" });
    return new Uint8Array(task.input.text === "file" ? 300_000 : 1);
  },
};

const listed = async (wire) => (await wire.rpc("ListTasks", {})).tasks.map(({ id }) => id).sort();

/** Finishes a task without its caller being told the result. */
async function unreceived(wire, text = "go") {
  const { id } = await wire.start(text);
  const done = () => wire.rpc("ListTasks", { status: "COMPLETED" });
  await expect.poll(async () => (await done()).tasks.map((task) => task.id)).toContain(id);
  return id;
}

/** The same store some days on. The restart records pending receipts and starts a sweep. */
async function later(running, clock, days) {
  await running.server.close();
  clock.advance(days * DAY);
  return running.restart();
}

describe("retention", () => {
  test("clears what a node that died left of a removed task, even with no policy", async () => {
    const first = await startServer(AGENT);
    await first.wire.send("go");
    await first.adapter.db.deleteFrom("tasks").execute();
    expect(await countRows(first, "events")).toBeGreaterThan(0);

    const running = await first.restart();
    await expect.poll(() => countRows(running, "removedTasks")).toBe(0);
    expect(await countRows(running, "events")).toBe(0);
  });

  test("a listing leaves out a task that is removed under it, and goes on after it", async () => {
    const { wire, adapter } = await startServer(AGENT);
    for (let count = 0; count < 3; count++) await wire.send("go");
    const ids = (await wire.rpc("ListTasks", {})).tasks.map(({ id }) => id);

    const { page } = TaskQueries.prototype;
    const paging = vi.spyOn(TaskQueries.prototype, "page");
    onTestFinished(() => paging.mockRestore());
    paging.mockImplementationOnce(async function (...args) {
      const rows = await page.apply(this, args);
      await adapter.db.deleteFrom("tasks").where("id", "=", ids[0]).execute();
      return rows;
    });

    const first = await wire.rpc("ListTasks", { pageSize: 2 });
    const second = await wire.rpc("ListTasks", { pageToken: first.nextPageToken });
    expect([...first.tasks, ...second.tasks].map(({ id }) => id)).toEqual(ids.slice(1));
  });

  test("a receipt outlasts an outage of the store", async () => {
    const marking = vi.spyOn(RetentionQueries.prototype, "markReceived");
    onTestFinished(() => marking.mockRestore());
    marking.mockRejectedValueOnce(storeUnavailable(new Error("down")));
    const running = await startServer(AGENT);
    const { id } = await running.wire.send("go");
    await expect.poll(() => marking.mock.calls.length).toBe(1);

    const { adapter } = await running.restart();
    expect((await new TaskQueries(adapter).get(id)).receivedAt).toBeGreaterThan(0);
  });

  test("O2: removes a finished task with all that it holds, and leaves live and unreceived ones", async () => {
    const clock = movableClock();
    const first = await startServer(AGENT, { clock, retention: [{ after: "7d" }] });
    const done = await first.wire.send("file");
    await first.wire.send("chat");
    const stays = [(await first.wire.send("wait")).id, await unreceived(first.wire)].sort();

    const running = await later(first, clock, 8);
    await expect.poll(() => listed(running.wire)).toEqual(stays);
    await expect(running.wire.get(done.id)).rejects.toMatchObject({ code: -32001 });
    for (const table of ["blobs", "removedTasks"])
      await expect.poll(() => countRows(running, table)).toBe(0);
    expect([await countRows(running, "blobPieces"), await countRows(running, "replies")]).toEqual([
      0, 0,
    ]);
    for (const table of ["events", "checkpoints"]) {
      const rows = await running.adapter.db.selectFrom(table).select("taskId").distinct().execute();
      expect(rows.map(({ taskId }) => taskId).sort()).toEqual(stays);
    }
  });

  test.each([
    ["GetTask", (wire, id) => wire.get(id)],
    ["a stream", async (wire, id) => (await wire.replay(id)).all()],
    ["ListTasks with artifacts", (wire) => wire.rpc("ListTasks", { includeArtifacts: true })],
  ])("counts a result as received once %s has sent it", async (_, receive) => {
    const running = await startServer(
      { ...AGENT, deduplicate: false },
      { retention: [{ after: 0 }] },
    );
    await receive(running.wire, await unreceived(running.wire));
    await expect.poll(() => countRows(running, "tasks")).toBe(0);
  });

  test("keeps a task that was collected late until the links in its result have expired", async () => {
    const clock = movableClock();
    const first = await startServer(AGENT, { clock, retention: [{ after: "7d" }] });
    const [withFile, without] = [
      await unreceived(first.wire, "file"),
      await unreceived(first.wire),
    ];

    const second = await later(first, clock, 8);
    for (const id of [withFile, without]) await second.wire.get(id);
    const third = await later(second, clock, 0.01);
    await expect.poll(() => listed(third.wire)).toEqual([withFile]);

    const { wire } = await later(third, clock, 0.1);
    await expect.poll(() => listed(wire)).toEqual([]);
  });

  test("keeps a task while a send to it can be repeated", async () => {
    const clock = movableClock();
    const first = await startServer(AGENT, { clock, retention: [{ after: 0 }] });
    const message = userMessage("go");
    const { task } = await first.wire.rpc("SendMessage", { message });
    // Never deduplicated, so its going shows that a sweep has passed.
    await first.wire.send("go", { messageId: "1" });

    const second = await later(first, clock, 0.9);
    await expect.poll(() => countRows(second, "tasks")).toBe(1);
    expect((await second.wire.rpc("SendMessage", { message })).task.id).toBe(task.id);

    const third = await later(second, clock, 0.2);
    await expect.poll(() => countRows(third, "tasks")).toBe(0);
    expect((await third.wire.rpc("SendMessage", { message })).task.id).not.toBe(task.id);
  });

  test("keeps a task while its parent is live", async () => {
    const clock = movableClock();
    const first = await startServer(AGENT, { clock, retention: [{ after: "1d" }] });
    const [parent, child] = [
      await first.wire.send("wait"),
      await first.wire.send("go"),
      await first.wire.send("go"),
    ];
    await first.adapter.db
      .updateTable("tasks")
      .set({ parentId: parent.id })
      .where("id", "=", child.id)
      .execute();

    const second = await later(first, clock, 2);
    await expect.poll(() => listed(second.wire)).toEqual([parent.id, child.id].sort());
    await second.wire.cancel(parent.id);

    const { wire } = await later(second, clock, 0);
    await expect.poll(() => listed(wire)).toEqual([parent.id]);
  });

  test("goes past more than a batch of tasks that must stay", async () => {
    const clock = movableClock();
    const first = await startServer(AGENT, { clock, retention: [{ after: "1d" }] });
    const many = (start) => Promise.all(Array.from({ length: 120 }, start));
    await many(() => first.wire.start());
    await expect
      .poll(async () => (await first.wire.rpc("ListTasks", { status: "COMPLETED" })).totalSize)
      .toBe(120);
    await many(() => first.wire.send("go"));

    const running = await later(first, clock, 2);
    await expect.poll(() => countRows(running, "tasks")).toBe(120);
  });

  test("follows an agent's own policies, removes nothing without one, and states them in the card", async () => {
    const clock = movableClock();
    const agents = ["test", "kept"].map((name) => ({ ...AGENT, name }));
    const retention = [{ agent: "test", after: "2d", onlyIfReceived: false }];
    const first = await startServer(agents, { clock, retention });
    await unreceived(first.wire);
    const kept = (running) => new Wire(running.server.agents[1].url);
    const { id } = await kept(first).send("go");

    const running = await later(first, clock, 400);
    await expect.poll(() => listed(running.wire)).toEqual([]);
    expect(await listed(kept(running))).toEqual([id]);

    const stated = async (wire) => {
      const card = await (await wire.http("GET", "/.well-known/agent-card.json")).json();
      return card.capabilities.extensions.find(({ uri }) => uri === "urn:longhaul:retention")
        ?.params.policies;
    };
    expect(await stated(running.wire)).toEqual([{ after: "172800s", onlyIfReceived: false }]);
    expect(await stated(kept(running))).toBeUndefined();
  });

  test("refuses a policy for an agent that is not served", async () => {
    await expect(
      startServer(AGENT, { retention: [{ agent: "tset", after: "1d" }] }),
    ).rejects.toThrow('"tset"');
  });
});
