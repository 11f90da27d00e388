import { once } from "node:events";
import { request } from "node:http";
import { describe, expect, onTestFinished, test } from "vitest";
import { BINDINGS } from "../auth/bindings.ts";
import { as, authenticate, echo, hang, range, state } from "../server/scene.ts";
import { forever, gate } from "../support/gate.ts";
import { startServer } from "../support/server.ts";
import { freshPostgres, freshSqlite } from "../support/stores.ts";
import { refusal, userMessage } from "../support/wire.ts";

const KiB = 1024;

/** A request whose body the test writes, and whose reply nobody reads. */
function open(wire, path) {
  const sending = request(wire.url + path, { method: "POST", headers: wire.headers, agent: false });
  onTestFinished(() => void sending.destroy());
  sending.setHeader("connection", "keep-alive");
  return sending.on("error", () => {});
}

const isServed = (wire) =>
  wire.list().then(
    () => true,
    () => false,
  );

describe.each([
  ["SQLite", freshSqlite],
  ["PostgreSQL", freshPostgres],
])("on %s", (_, freshStore) => {
  test("one caller cannot hold all the running slots, nor make others queue behind its own", async () => {
    const run = async (task) => {
      if (task.caller.id === "hog") return hang(task);
      await task.sleep("nap", 1);
      return (await task.ask("colour", "Which colour?")).text;
    };
    const options = { authenticate, store: freshStore(), limits: { runningTasks: 20 } };
    const started = await startServer(run, options);
    const flood = await Promise.all(range(1, 40).map(() => as(started.wire, "hog").start()));

    async function expectFairness({ wire }, queued) {
      const { id } = await as(wire, "ann").send("go");
      expect(state(await as(wire, "ann").send("red", { taskId: id }))).toBe("COMPLETED");
      const waiting = () => as(wire, "hog").list({ status: "TASK_STATE_SUBMITTED" });
      await expect.poll(async () => (await waiting()).totalSize).toBe(queued);
    }
    await expectFairness(started, flood.length - 18);

    const { tasks } = await as(started.wire, "hog").list({ status: "TASK_STATE_WORKING" });
    for (const { id } of tasks.slice(0, 5)) await as(started.wire, "hog").cancel(id);
    await expectFairness(started, flood.length - 18 - 5);

    const ann = as((await started.restart()).wire, "ann");
    expect(state(await ann.send("go"))).toBe("INPUT_REQUIRED");
  });

  test.each([1, 2])("callers take turns at an agent's concurrency of %i", async (concurrency) => {
    const started = [];
    const run = (task) => {
      const held = gate();
      started.push({ who: task.caller.id, end: held.open });
      return task.step("hold", held.pass);
    };
    const options = { authenticate, store: freshStore() };
    const { wire } = await startServer({ concurrency, run }, options);
    const queue = [...Array(12).fill("hog"), "ann", "ann", "bob"];
    for (const who of queue) await as(wire, who).start();

    for (const turn of queue.keys()) {
      const running = Math.min(turn + concurrency, queue.length);
      await expect.poll(() => started.length, { interval: 5 }).toBe(running);
      started[turn].end();
    }
    const order = started.map(({ who }) => who).slice(concurrency);
    expect(order.slice(0, 3)).toEqual(["ann", "bob", "hog"]);
  });

  test("one caller cannot fill the backlog, by any tenant, and gets in again as it drains", async () => {
    const held = gate();
    const options = { authenticate, store: freshStore(), limits: { runningTasks: 1, backlog: 20 } };
    const started = await startServer((task) => task.step("hold", held.pass), options);
    const flood = (wire, tenant) =>
      as(wire, "hog").rpc("SendMessage", {
        tenant,
        message: userMessage("go"),
        configuration: { returnImmediately: true },
      });
    for (const n of range(1, 19)) await flood(started.wire, `tenant ${n}`);

    const error = await refusal(flood(started.wire));
    expect([error.status, error.headers.get("retry-after")]).toEqual([429, "1"]);
    expect(error.message).toMatch(/its share of .*limits.backlog/);
    const { id } = await as(started.wire, "ann").start();

    held.open();
    await as(started.wire, "ann").until(id, "COMPLETED");
    await expect.poll(() => flood(started.wire)).toHaveProperty("task");
  });
});

test("one caller's fan-out leaves room for others to delegate", async () => {
  const fanOut = async (task) => {
    const [to, width] = task.caller.id === "hog" ? ["hang", 40] : ["echo", 1];
    await Promise.all(range(1, width).map((n) => task.delegate(`hop ${n}`, { to, message: "go" })));
  };
  let started = 0;
  const children = [
    { name: "hang", run: (task) => ++started && hang(task) },
    { name: "echo", run: echo },
  ];
  const options = { authenticate, limits: { followedTasks: 20 } };
  const { wire } = await startServer([fanOut, ...children], options);
  await as(wire, "hog").start();

  await expect.poll(() => started).toBe(18);
  expect(state(await as(wire, "ann").send("go"))).toBe("COMPLETED");
});

test("one caller cannot hold all the streams, and gets in again when it closes one", async () => {
  const { wire } = await startServer(hang, { authenticate, limits: { openRequests: 20 } });
  const hog = as(wire, "hog");
  const { id } = await hog.start();
  const streams = [];
  for (const _ of range(1, 18)) streams.push(await hog.subscribe(id));

  const error = await refusal(hog.subscribe(id));
  expect([error.status, error.headers.get("retry-after")]).toEqual([429, "1"]);
  expect(error.message).toContain("limits.openRequests");
  expect(await (await as(wire, "ann").sendStream()).next()).toHaveProperty("task");

  for (const stream of streams.slice(0, 10)) stream.close();
  await expect.poll(() => isServed(hog)).toBe(true);
});

test("bodies that never finish hold bounded memory, and leave room for others", async () => {
  const { wire } = await startServer(echo, { authenticate, limits: { requestBytes: 256 * KiB } });
  const hog = as(wire, "hog");
  const refusals = [];
  const uploads = range(1, 30).map(() => open(hog, "/message:send"));
  for (const upload of uploads) {
    upload.on("response", ({ statusCode }) => refusals.push(statusCode));
    upload.write(" ".repeat(250 * KiB));
  }

  await expect.poll(() => refusals.length).toBeGreaterThanOrEqual(30 - 8);
  expect(new Set(refusals)).toEqual(new Set([429]));
  expect(state(await as(wire, "ann").send("x".repeat(50 * KiB)))).toBe("COMPLETED");
  expect(state(await hog.send("small"))).toBe("COMPLETED");

  for (const upload of uploads) upload.destroy();
  const large = () => hog.send("x".repeat(250 * KiB)).then(state);
  await expect.poll(large).toBe("COMPLETED");
  for (const _ of range(1, 10)) expect(await large()).toBe("COMPLETED");
});

test("a request may hold as many values as its limit, and no more, on every binding", async () => {
  const { server, wire } = await startServer(() => {}, {
    grpcPort: 0,
    limits: { jsonValues: 100 },
  });
  const send = (binding, count) =>
    binding(server)({}, "SendMessage", {
      message: userMessage([{ data: { list: Array(count).fill({}), text: ",".repeat(200) } }]),
    });

  for (const binding of Object.values(BINDINGS)) {
    for (const count of [100, 10_000])
      expect((await send(binding, count)).text).toContain("100 values (limits.jsonValues)");
    expect((await send(binding, 80)).refusal).toBeUndefined();
  }
  // The body, the message, its id, role and parts, the part, its data and the two members are nine.
  expect((await send(BINDINGS["HTTP+JSON"], 92)).refusal).toBe("other");
  expect((await send(BINDINGS["HTTP+JSON"], 91)).refusal).toBeUndefined();
  expect((await wire.list()).totalSize).toBe(Object.keys(BINDINGS).length + 1);
});

describe("a client that falls silent", () => {
  const limits = { silenceMs: 200, openRequests: 1 };

  test("half-way through its request is hung up on", async () => {
    const { wire } = await startServer(echo, { limits });
    const sending = open(wire, "/message:send");
    sending.write("{");
    expect((await once(sending, "error"))[0].code).toBe("ECONNRESET");
    await expect.poll(() => isServed(wire)).toBe(true);
  });

  test("and never reads its stream is hung up on, and its task goes on", async () => {
    const run = (task) =>
      task.step("write", async (step) => {
        const out = step.artifact("out");
        for (const _ of range(1, 48)) await out.append("x".repeat(256 * KiB));
        await forever();
      });
    const { wire } = await startServer(run, { limits });
    const sending = open(wire, "/message:stream");
    await once(sending.end(JSON.stringify({ message: userMessage("go") })), "response");

    await expect.poll(() => isServed(wire)).toBe(true);
    expect((await wire.list()).tasks.map(state)).toEqual(["WORKING"]);
  });

  test("because it is waiting for us is not", async () => {
    const { wire } = await startServer((task) => task.sleep("nap", 700), {
      limits: { silenceMs: 200 },
    });
    const [task, stream] = await Promise.all([wire.send("go"), wire.sendStream()]);
    expect(state(task)).toBe("COMPLETED");
    expect(state((await stream.all()).at(-1).statusUpdate)).toBe("COMPLETED");
  });
});

test.each([
  ["appends", (task) => task.step("loop", (step) => loop(step.artifact("out"), "append"))],
  ["progress", (task) => loop(task, "progress")],
  ["a step's progress", (task) => task.step("loop", (step) => loop(step, "progress"))],
  ["steps", (task) => loop({ step: (name) => task.step(name, () => 1) }, "step")],
  ["timers", (task) => loop({ sleep: (name) => task.sleep(name, 0) }, "sleep")],
  ["delegation", (task) => loop({ to: (n) => task.delegate(n, { to: "echo", message: n }) }, "to")],
])("a task that loops on %s starves nobody, and can be cancelled", async (_, run) => {
  const { wire, server } = await startServer([run, { name: "echo", run: echo }]);
  const { id } = await wire.start();
  const other = wire.at(server.agents[1].url);
  for (const _ of range(1, 3)) expect(state(await other.send("go"))).toBe("COMPLETED");
  expect(state(await wire.cancel(id))).toBe("CANCELED");
});

/** Bounded, so that a loop which never yields ends its task and fails the test. */
async function loop(target, method) {
  for (let turn = 0; turn < 1_000_000; turn++) await target[method](`turn ${turn}`);
}
