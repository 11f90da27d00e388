import { expect, test } from "vitest";
import { forever } from "../support/gate.ts";
import { inspectStore, movableClock } from "../support/server.ts";
import { fold, Wire } from "../support/wire.ts";
import { asks, entries, operated } from "./scene.ts";

const HOUR = 60 * 60 * 1000;

const priced = (task) =>
  task.step("work", (step) => {
    step.usage({ cost: 0.25 });
    if (task.input.text === "fail") throw new Error("The disk is full");
    return "done";
  });

test("the list holds every caller's tasks, and is filtered, searched and paged", async () => {
  const clock = movableClock();
  const authenticate = ({ headers }) => ({ id: headers["x-user"], tenant: 1 });
  const { api, server } = await operated([priced, { name: "asker", run: asks }], {
    authenticate,
    clock,
  });
  const send = (user, agent, text, fields) => {
    clock.advance(1000);
    return new Wire(`${server.url}/agents/${agent}`, { "x-user": user }).send(text, fields);
  };
  const done = await send("a", "test", `Say "é"\n${"😀".repeat(3000)}`, { contextId: "shared" });
  const failed = await send("b", "test", "fail");
  const waiting = await send("a", "asker", "go");

  const first = await api.get("tasks?limit=2&agent=");
  expect(first.tasks.map(({ id }) => id)).toEqual([waiting.id, failed.id]);
  expect(await api.get(`tasks?limit=2&cursor=${first.next}`)).toEqual({
    tasks: [
      expect.objectContaining({ id: done.id, caller: "a", title: `Say "é"\n${"😀".repeat(132)}` }),
    ],
  });

  const boundary = Date.parse(failed.status.timestamp);
  expect(await api.ids("agent=asker")).toEqual([waiting.id]);
  expect(await api.ids("state=failed,TASK_STATE_COMPLETED")).toEqual([failed.id, done.id]);
  expect(await api.ids("state=input-required")).toEqual([waiting.id]);
  expect(await api.ids("contextId=shared")).toEqual([done.id]);
  expect(await api.ids("caller=b")).toEqual([failed.id]);
  expect(await api.ids(`since=${boundary}`)).toEqual([waiting.id, failed.id]);
  expect(await api.ids(`until=${boundary}`)).toEqual([done.id]);
  expect(await api.ids(`id=%20${failed.id.slice(0, 20).toUpperCase()}`)).toEqual([failed.id]);
  expect((await api.get("counts?agent=test&state=failed")).states).toEqual({
    TASK_STATE_COMPLETED: 1,
    TASK_STATE_FAILED: 1,
  });

  for (const query of [
    "limit=0",
    "state=odd",
    "cursor=x",
    "since=soon",
    "id=%00",
    "agent=a&agent=b",
  ]) {
    expect(await api.get(`tasks?${query}`)).toMatchObject({
      status: 400,
      field: expect.stringContaining(query.split("=")[0]),
    });
  }
  expect(await api.get("tasks/%00")).toMatchObject({ status: 404 });

  const { agents } = await api.get("overview?buckets=4");
  expect(agents).toMatchObject([{ agent: "test", buckets: { length: 4 } }]);
  expect(agents[0].buckets[3]).toMatchObject({ completed: 1, failed: 1, canceled: 0, cost: 0.5 });
  expect(agents[0].buckets[0]).not.toHaveProperty("cost");
});

test("long waits and stranded tasks stand out, and the inbox has the oldest first", async () => {
  const clock = movableClock();
  const old = await operated(asks, { clock });
  const first = await old.wire.send("go");
  await old.server.close();
  clock.advance(2 * HOUR);
  const { api, wire } = await operated({ run: asks, revision: "2" }, { clock, store: old.store });
  const second = await wire.send("go");

  expect((await api.get("tasks")).tasks).toMatchObject([
    { id: second.id, isStuck: false, isStranded: false },
    { id: first.id, isStuck: true, isStranded: true },
  ]);
  expect(await api.ids("flag=stranded")).toEqual([first.id]);
  expect(await api.get("counts")).toMatchObject({ stuck: 1, stranded: 1 });

  const inbox = await api.get("inbox?limit=1");
  const item = { operation: "ask", question: { name: "approve" }, prompt: [{ text: "May I?" }] };
  expect(inbox).toMatchObject({ total: 2, items: [{ ...item, task: { id: first.id } }] });
  expect((await api.get(`inbox?cursor=${inbox.next}`)).items).toMatchObject([
    { task: { id: second.id } },
  ]);
});

test("a task comes with its timeline and its real error, and its events fold to GetTask", async () => {
  const { api, wire } = await operated(async (task) => {
    const flaky = (step) =>
      step.attempt === 1 ? Promise.reject(new Error("Busy")) : "a private result";
    await task.step("fetch", flaky, { retry: { attempts: 2, delay: 1 } });
    await task.sleep("pause", 1);
    for (const name of "abcd") await task.artifact(name, name.repeat(400_000));
    throw new Error("The disk is full");
  });
  const { id } = await wire.send("go");
  const task = await wire.get(id);

  const detail = await api.get(`tasks/${id}`);
  expect(detail.task).toEqual(task);
  expect(detail.error.message).toBe("The disk is full");
  expect(
    detail.timeline.map((entry) => entry.state?.slice(11) ?? `${entry.kind} ${entry.name}`),
  ).toEqual([
    ...["SUBMITTED", "WORKING", "retry fetch", "step fetch", "wait pause", "step pause"],
    ...["step a", "step b", "step c", "step d", "FAILED"],
  ]);
  expect(JSON.stringify(detail.timeline)).not.toContain("a private result");
  expect((await api.get(`tasks/${id}?artifacts=false`)).task).not.toHaveProperty("artifacts");

  const head = await api.get(`tasks/${id}/events`);
  const tail = await api.get(`tasks/${id}/events?after=${head.generation}`);
  expect([head.hasMore, tail.hasMore, tail.generation]).toEqual([true, false, detail.generation]);
  expect(fold([...head.events, ...tail.events])).toEqual(task);
  expect(await api.get(`tasks/${id}/export`)).toEqual({
    ...detail,
    events: [...head.events, ...tail.events],
  });
});

test("a takeover from a dead holder is in the timeline, and a clean restart is not", async () => {
  const first = await operated(forever);
  const { id } = await first.wire.start();
  await first.server.close();
  const running = await operated(forever, { store: first.store });
  const store = inspectStore(running);
  await expect.poll(async () => (await store.tasks.get(id)).holder).not.toBeNull();
  expect(entries(await running.api.get(`tasks/${id}`), "recovery")).toEqual([]);

  await running.adapter.db.updateTable("tasks").set({ holder: "a dead node", dueAt: 1 }).execute();
  await expect
    .poll(async () => entries(await running.api.get(`tasks/${id}`), "recovery"))
    .toMatchObject([{ crashes: 1 }]);
});
