import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { expectUnbroken, localWebhooks, startHook, startWithHook } from "../support/hook.ts";
import { countRows, dumpStore, movableClock, startServer } from "../support/server.ts";
import {
  generationOf,
  RestWire,
  refusal,
  resultOf,
  stateOf,
  userMessage,
} from "../support/wire.ts";
import { as, askOnce, askTwice, authenticate, echo, overEachBinding, range } from "./scene.ts";

/** Over HTTP+JSON, this is the one method whose `id` is in the body. */
const create = (wire, { taskId, ...config }) =>
  wire instanceof RestWire
    ? wire.http("POST", `/tasks/${taskId}/pushNotificationConfigs`, config).then(resultOf)
    : wire.rpc("CreateTaskPushNotificationConfig", { taskId, ...config });
const get = (wire, taskId, id) => wire.rpc("GetTaskPushNotificationConfig", { taskId, id });
const list = (wire, taskId, page) =>
  wire.rpc("ListTaskPushNotificationConfigs", { taskId, ...page });
const remove = (wire, taskId, id) => wire.rpc("DeleteTaskPushNotificationConfig", { taskId, id });

/** Nothing here may reach a network. */
function offline(more = {}) {
  const calls = [];
  const refuse = async (call) => {
    calls.push(call);
    throw new Error("offline");
  };
  return { calls, options: { webhooks: { resolve: refuse, transport: refuse }, ...more } };
}

const url = "https://example.com/hook";

test("a host that is too long to be a name is refused, and harms no other commit", async () => {
  const { wire } = await startServer(echo, offline().options);
  const host = `${randomBytes(2000).toString("hex")}.example.com`;
  const configuration = { taskPushNotificationConfig: { url: `https://${host}/` } };
  const [refused, other] = await Promise.all([
    refusal(wire.rpc("SendMessage", { message: userMessage("a"), configuration })),
    wire.send("b"),
  ]);
  expect([refused.code, stateOf({ task: other })]).toEqual([-32602, "COMPLETED"]);
});

overEachBinding((start) => {
  test("B1: a finished task's configurations are kept, read and deleted, and nothing is contacted", async () => {
    const { calls, options } = offline();
    const first = await start(echo, options);
    const [{ id: taskId }, other] = [await first.wire.send("a"), await first.wire.send("b")];
    const config = { taskId, id: "mine/1", url };
    expect(await create(first.wire, config)).toEqual(config);
    await create(first.wire, { ...config, taskId: other.id });
    const assigned = await create(first.wire, { taskId, url });

    const { wire, server } = await first.restart();
    expect(await get(wire, taskId, "mine/1")).toEqual(config);
    expect(await list(wire, taskId)).toEqual({ configs: [assigned, config], nextPageToken: "" });
    expect((await server.webhooks.ofTask(taskId)).map(({ state }) => state)).toEqual([
      "idle",
      "idle",
    ]);

    expect([await remove(wire, taskId, "mine/1"), await remove(wire, taskId, "mine/1")]).toEqual([
      {},
      {},
    ]);
    expect((await refusal(get(wire, taskId, "mine/1"))).reason).toBe("TASK_NOT_FOUND");
    expect((await list(wire, other.id)).configs).toHaveLength(1);
    expect(calls).toEqual([]);
  });

  test("to another caller, a task's configurations do not exist", async () => {
    const { wire } = await start(echo, offline({ authenticate }).options);
    const [ann, bob] = [as(wire, "ann"), as(wire, "bob")];
    const { id: taskId } = await ann.send("a");
    await create(ann, { taskId, id: "c", url });

    const calls = [
      create(bob, { taskId, url }),
      get(bob, taskId, "c"),
      list(bob, taskId),
      remove(bob, taskId, "c"),
      startWithHook(bob, { url }, "answer", { taskId }),
    ];
    for (const error of await Promise.all(calls.map(refusal)))
      expect(error.reason).toBe("TASK_NOT_FOUND");
    expect((await list(ann, taskId)).configs).toHaveLength(1);
  });

  test("I5: secrets are masked when read, and are in no row or log line", async () => {
    const hook = await startHook(() => 500);
    const running = await start(askOnce, localWebhooks());
    const { wire, server, logs } = running;
    const authentication = { scheme: "Bearer", credentials: "SECRET-2" };
    const config = { id: "c", url: `${hook.url}?key=SECRET-3`, token: "SECRET-1", authentication };
    const task = await startWithHook(wire, config);
    const created = await create(wire, { ...config, taskId: task.id });
    await expect.poll(() => logs.map(({ msg }) => msg)).toContain("webhook failed");

    expect(await get(wire, task.id, "c")).toEqual({
      id: "c",
      taskId: task.id,
      url: `${hook.url}?[redacted]`,
      token: "[redacted]",
      authentication: { scheme: "Bearer", credentials: "[redacted]" },
    });
    const seen = [
      task,
      created,
      logs,
      await list(wire, task.id),
      await server.webhooks.ofTask(task.id),
    ];
    expect(JSON.stringify(seen) + (await dumpStore(running))).not.toContain("SECRET");
    expect(hook.requests[0].url).toBe("/hook?key=SECRET-3");
    expect((await refusal(create(wire, created))).message).toContain("is the mask");
  });

  test("configurations are listed a page at a time", async () => {
    const { wire } = await start(echo, offline().options);
    const { id: taskId } = await wire.send("a");
    for (const id of ["b", "é", "a"]) await create(wire, { taskId, id, url });

    const first = await list(wire, taskId, { pageSize: 2 });
    const second = await list(wire, taskId, { pageSize: 2, pageToken: first.nextPageToken });
    expect([first, second].map(({ configs }) => configs.map(({ id }) => id))).toEqual([
      ["a", "b"],
      ["é"],
    ]);
    expect(second.nextPageToken).toBe("");
  });
});

describe("a push configuration", () => {
  test.each([
    ["url", { url: "example.com/hook" }, "is not a URL"],
    ["url", { url: "https://ann:SECRET@example.com/" }, "user name or password"],
    ["url", { url: "file:///etc/passwd" }, "https://"],
    ["url", { url: "http://example.com/?SECRET" }, "plain HTTP"],
    ["url", { url: "https://127.0.0.1/" }, "private host"],
    ["url", { url: `${url}?${"x".repeat(8000)}` }, "limit of 8000"],
    ["token", { url, token: "SECRET\r\nX-Other: 1" }, "printable ASCII"],
    ["authentication.scheme", { url, authentication: { scheme: "Bearer SECRET" } }, "one word"],
    [
      "authentication.scheme",
      { url, authentication: { scheme: "", credentials: "SECRET" } },
      "one word",
    ],
  ])(
    "I4: with a wrong %s is refused, inline too, and nothing is stored (%#)",
    async (field, config, problem) => {
      const { calls, options } = offline();
      const running = await startServer(askOnce, options);
      const { wire } = running;
      const { id: taskId } = await wire.send("go");

      const inline = `configuration.taskPushNotificationConfig.${field}`;
      for (const [call, name] of [
        [() => create(wire, { ...config, taskId }), field],
        [() => startWithHook(wire, config), inline],
        [() => startWithHook(wire, config, "red", { taskId }), inline],
      ]) {
        const error = await refusal(call());
        expect(error).toMatchObject({ code: -32602, field: name });
        expect(error.message).toContain(problem);
        expect(error.message).not.toContain("SECRET");
      }
      expect([await countRows(running, "tasks"), await countRows(running, "webhooks")]).toEqual([
        1, 0,
      ]);
      expect(stateOf({ task: await wire.get(taskId) })).toBe("INPUT_REQUIRED");
      expect(calls).toEqual([]);
    },
  );

  test("is refused past ten for a task, however many arrive together, but may replace one", async () => {
    const { wire } = await startServer(askOnce, offline().options);
    const { id: taskId } = await wire.send("go");
    const outcomes = await Promise.allSettled(
      range(1, 14).map(() => create(wire, { taskId, url })),
    );
    const { configs } = await list(wire, taskId);
    expect(configs).toHaveLength(10);

    const errors = outcomes.flatMap(({ reason }) => reason ?? []);
    errors.push(await refusal(startWithHook(wire, { url }, "red", { taskId })));
    expect(errors.map(({ code, message }) => [code, message.includes("limits.webhooks")])).toEqual(
      Array(5).fill([-32602, true]),
    );
    await create(wire, { ...configs[0], url: `${url}2` });
    expect((await get(wire, taskId, configs[0].id)).url).toBe(`${url}2`);
  });

  test("is owed the events after it, whether it is created or comes with an answer", async () => {
    const [created, inline] = [await startHook(), await startHook()];
    const { wire } = await startServer(askTwice, localWebhooks());
    const task = await wire.send("go");
    await create(wire, { taskId: task.id, url: created.url });
    await startWithHook(wire, inline, "one", { taskId: task.id });
    await inline.until("INPUT_REQUIRED");
    // The same again, as clients do.
    await startWithHook(wire, inline, "two", { taskId: task.id });

    for (const hook of [created, inline])
      expectUnbroken(await hook.until("COMPLETED"), generationOf({ task }));
    expect((await list(wire, task.id)).configs).toHaveLength(2);
  });

  test("is not stored with an answer that is refused, or twice with a repeated send", async () => {
    const hook = await startHook();
    const running = await startServer(echo, localWebhooks());
    const { messageId } = userMessage("");
    const { id: taskId } = await startWithHook(running.wire, hook, "go", { messageId });
    await startWithHook(running.wire, hook, "go", { messageId });
    expectUnbroken(await hook.until("COMPLETED"));

    await refusal(startWithHook(running.wire, { ...hook, id: "late" }, "more", { taskId }));
    expect(await countRows(running, "webhooks")).toBe(1);
  });

  test("O2: keeps its task while it is undelivered, and goes with it once the result has arrived", async () => {
    const clock = movableClock();
    const [down, up] = [await startHook(() => 410), await startHook()];
    const first = await startServer(echo, {
      clock,
      retention: [{ after: "1d" }],
      ...localWebhooks(),
    });
    const stays = await startWithHook(first.wire, down);
    await first.wire.until(stays.id, "COMPLETED");
    // Its caller never reads it: the webhook is its only receipt.
    const goes = await startWithHook(first.wire, up);
    await up.until("COMPLETED");
    await expect
      .poll(async () => (await first.server.webhooks.ofTask(goes.id))[0].state)
      .toBe("idle");
    await expect.poll(() => first.server.webhooks.givenUp()).toHaveLength(1);

    await first.server.close();
    clock.advance(2 * 86_400_000);
    const running = await first.restart();
    const left = async () => (await running.wire.list()).tasks.map(({ id }) => id);
    await expect.poll(left).toEqual([stays.id]);
    expect(await countRows(running, "webhooks")).toBe(1);

    await running.server.webhooks.remove((await running.server.webhooks.givenUp())[0]);
    const { wire } = await running.restart();
    await expect.poll(async () => (await wire.list()).tasks).toEqual([]);
  });
});
