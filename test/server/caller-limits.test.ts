import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { movableClock, startServer } from "../support/server.ts";
import { refusal, userMessage } from "../support/wire.ts";
import { as, askOnce, authenticate, echo, range } from "./scene.ts";

const outcomes = async (calls) =>
  (await Promise.allSettled(calls)).map(({ reason }) => reason?.status ?? 200).sort();

test("a caller past its rate is told when to come back, and others are served", async () => {
  let now = Date.now();
  const clock = { ...movableClock(), now: () => now };
  const requests = ({ id }) => (id === "partner" ? Infinity : 3);
  const { wire } = await startServer(echo, { authenticate, clock, callerLimits: { requests } });
  const burst = (user) =>
    outcomes(range(1, 5).map((n) => as(wire, user).list({ tenant: `named ${n}` })));

  expect(await burst("ann")).toEqual([200, 200, 200, 429, 429]);
  const error = await refusal(as(wire, "ann").send("go"));
  expect(error.message).toContain("callerLimits.requests");
  expect(error.headers.get("retry-after")).toBe("20");
  expect(await burst("bob")).toEqual([200, 200, 200, 429, 429]);
  expect(await burst("partner")).toEqual([200, 200, 200, 200, 200]);

  now += 20_000;
  expect(await burst("ann")).toEqual([200, 429, 429, 429, 429]);
  now += 3_600_000;
  expect(await burst("ann")).toEqual([200, 200, 200, 429, 429]);
});

test("a caller has no more unfinished tasks than its limit, in a burst, by tenant or after a restart", async () => {
  const started = await startServer(askOnce, { authenticate, callerLimits: { liveTasks: 3 } });
  const inTenant = (wire, tenant) =>
    wire.rpc("SendMessage", { message: userMessage("go"), tenant });
  await inTenant(as(started.wire, "ann"), "first");
  const burst = await outcomes(range(1, 10).map(() => as(started.wire, "ann").send("go")));
  expect(burst).toEqual([200, 200, ...Array(8).fill(429)]);

  const { wire } = await started.restart();
  const ann = as(wire, "ann");
  const error = await refusal(inTenant(ann, "second"));
  expect(error.message).toContain("callerLimits.liveTasks");
  expect(error.headers.get("retry-after")).toBe("1");
  for (const other of ["an", "ann 2"]) await as(wire, other).send("go");

  const { tasks } = await ann.list();
  await ann.send("red", { taskId: tasks[0].id });
  await ann.cancel(tasks[1].id);
  expect(await outcomes(range(1, 3).map(() => ann.send("go")))).toEqual([200, 200, 429]);
});

test("H1: neither a repeat nor a bare reply is refused for the limit of unfinished tasks", async () => {
  const agent = { run: askOnce, reply: ({ text }) => (text === "hi" ? "Hello" : undefined) };
  for (const served of [askOnce, agent]) {
    const { wire } = await startServer(served, { authenticate, callerLimits: { liveTasks: 1 } });
    const [ann, messageId] = [as(wire, "ann"), randomUUID()];
    const tasks = await Promise.all(range(1, 10).map(() => ann.send("go", { messageId })));
    tasks.push(await ann.send("go", { messageId }));

    expect(new Set(tasks.map(({ id }) => id)).size).toBe(1);
    expect((await refusal(ann.send("go"))).status).toBe(429);
    if (served.reply) expect((await ann.send("hi")).parts).toEqual([{ text: "Hello" }]);
  }
});

test("anonymous callers who name a tenant are still not deduplicated by a hard-coded id", async () => {
  const { wire } = await startServer(echo);
  const send = () =>
    wire.rpc("SendMessage", { message: userMessage("go", { messageId: "1" }), tenant: "acme" });
  expect((await send()).task.id).not.toBe((await send()).task.id);
});
