/** Anonymous callers of an exposed server, told apart by where they call from. */

import { describe, expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { grpcCaller } from "../support/grpc.ts";
import { dumpStore, startServer } from "../support/server.ts";
import { refusal, userMessage } from "../support/wire.ts";
import { WireFrom } from "../support/wire-from.ts";
import { askOnce, hang, range, state } from "./scene.ts";

const direct = ({ wire }, n) => new WireFrom(wire.url, `127.0.0.${n}`);
const proxied = ({ wire }, n) => wire.with({ "x-forwarded-for": `198.51.100.7, 192.0.2.${n}` });

/** Sends one after another, and says how many were accepted. */
async function flood(count, callerFor, text = "hog") {
  const accepted = [];
  for (const n of range(1, count)) {
    await callerFor(n)
      .start(text)
      .then(
        (task) => accepted.push(task),
        (error) => expect(error.status).toBe(429),
      );
  }
  return accepted;
}

const hangIfHog = (task) => (task.input.text === "hog" ? hang(task) : "done");

// Other systems have only one loopback address.
describe.runIf(process.platform === "linux")("anonymous callers", () => {
  describe.each([
    ["one address", (at) => direct(at, 2), (at) => direct(at, 3)],
    ["one caller behind a proxy", (at) => proxied(at, 2), (at) => proxied(at, 3)],
    ["one address that forges a caller for each send", proxied, (at) => direct(at, 3)],
  ])("%s", (_, hog, other) => {
    test("cannot take every running slot, before a restart or after", async () => {
      const first = await startServer(hangIfHog, { limits: { runningTasks: 20 } });
      await flood(24, (n) => hog(first, n));
      await first.wire.until((await other(first).start()).id, "COMPLETED");

      const second = await first.restart();
      await second.wire.until((await other(second).start()).id, "COMPLETED");
    });

    test("cannot fill the backlog, before a restart or after", async () => {
      const first = await startServer({ run: hang, concurrency: 1 }, { limits: { backlog: 30 } });
      expect((await flood(32, (n) => hog(first, n))).length).toBeLessThan(30);
      expect(state(await other(first).start())).toBe("SUBMITTED");

      const second = await first.restart();
      expect((await flood(3, (n) => hog(second, n))).length).toBeLessThan(3);
      expect(state(await other(second).start())).toBe("SUBMITTED");
    });

    test("takes turns at an agent's concurrency", async () => {
      const [held, order] = [gate(), []];
      const run = (task) =>
        task.step("work", async () => {
          order.push(task.input.text);
          await held.pass();
        });
      const started = await startServer({ run, concurrency: 1 });
      await flood(4, (n) => hog(started, n));
      await other(started).start("other");
      held.open();
      await expect.poll(() => order[1]).toBeDefined();
      expect(order[1]).toBe("other");
    });
  });

  test("have liveTasks for each address, which no header, tenant or restart adds to", async () => {
    const first = await startServer(askOnce, { callerLimits: { liveTasks: 2 } });
    const [task] = await flood(2, (n) => proxied(first, n));

    const second = await first.restart();
    const inTenant = { message: userMessage("go"), tenant: "acme" };
    const error = await refusal(proxied(second, 9).rpc("SendMessage", inTenant));
    expect(error.message).toContain("callerLimits.liveTasks");
    expect(await flood(3, () => direct(second, 2))).toHaveLength(2);
    expect(await flood(3, () => second.wire)).toHaveLength(2);

    await second.wire.cancel(task.id);
    expect(await flood(2, () => direct(second, 1))).toHaveLength(1);
  });

  test.each([
    ["a stranger", (at) => direct(at, 2)],
    ["the local user", (at) => at.wire],
  ])("spend no callerLimits on what their tasks delegate: %s", async (_, caller) => {
    const held = gate();
    const parent = (task) =>
      Promise.all(
        range(1, 3).map((n) => task.delegate(`job ${n}`, { to: "child", message: "go" })),
      );
    let running = 0;
    const run = (task) => task.step("hold", () => ++running && held.pass());
    const callerLimits = { requests: 1, per: "1h", liveTasks: 1 };
    await caller(await startServer([parent, { name: "child", run }], { callerLimits })).start();
    await expect.poll(() => running).toBe(3);
    held.open();
  });

  test("have one account over HTTP and gRPC", async () => {
    const options = { grpcPort: 0, limits: { backlog: 20 } };
    const started = await startServer({ run: hang, concurrency: 1 }, options);
    await flood(22, () => proxied(started, 2));
    const send = (address) =>
      grpcCaller(started.server, { "x-forwarded-for": address }).call("SendMessage", {
        message: userMessage("go"),
        configuration: { returnImmediately: true },
      });
    expect((await send("192.0.2.2")).error?.message).toContain("This caller has its share");
    expect((await send("192.0.2.3")).error).toBeUndefined();
  });

  test("keep their tasks, contexts and repeats at a new address, and none is stored", async () => {
    const started = await startServer(askOnce);
    const [before, after] = [proxied(started, 2), direct(started, 3)];
    const { messageId } = userMessage("go");
    const { id, contextId } = await before.send("go", { messageId });

    expect((await after.send("go", { messageId })).id).toBe(id);
    expect(state(await after.send("red", { taskId: id }))).toBe("COMPLETED");
    expect((await after.send("go", { contextId })).contextId).toBe(contextId);
    expect(await dumpStore(started)).not.toMatch(/192\.0\.2|198\.51|127\.0\.0/);
  });

  test.each([
    ["the tasks that a node follows", { followedTasks: 20 }, {}],
    ["the turns of an agent that they are delegated to", {}, { concurrency: 2 }],
  ])("cannot take all of %s", async (_, limits, fields) => {
    const [held, hops] = [gate(), []];
    const parent = (task) =>
      Promise.all(
        range(1, task.input.text === "hog" ? 22 : 1).map((n) =>
          task.delegate(`job ${n}`, { to: "child", message: task.input.text }),
        ),
      ).then(() => "done");
    const run = (task) =>
      hops.push(task.id) === 1 ? task.step("hold", held.pass) : hangIfHog(task);
    const started = await startServer([parent, { name: "child", run, ...fields }], { limits });
    const children = () => started.wire.at(started.server.agents[1].url).list();
    const sent = async () => (await children()).totalSize;

    await direct(started, 2).start("hog");
    const share = limits.followedTasks ? 18 : 22;
    await expect.poll(sent).toBeGreaterThanOrEqual(share);
    const { id } = await direct(started, 3).start("other");
    await expect.poll(sent).toBe(share + 1);
    if (fields.concurrency) held.open();
    await started.wire.until(id, "COMPLETED");
  });
});
