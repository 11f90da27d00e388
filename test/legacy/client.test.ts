import { createServer } from "node:http";
import { connect } from "longhaul/client";
import { createReceiver } from "longhaul/receiver";
import { describe, expect, test, vi } from "vitest";
import { legacyDepartures } from "../../src/protocol/legacy/departures.ts";
import { caller } from "../cli/caller.ts";
import { parent } from "../delegation/scene.ts";
import { operatorOf } from "../operator/scene.ts";
import { startCuttingProxy } from "../support/cutting-proxy.ts";
import { forever, gate } from "../support/gate.ts";
import { localWebhooks, startHook } from "../support/hook.ts";
import { listen } from "../support/listen.ts";
import { mockCard, startMockAgent } from "../support/mock-agent.ts";
import { failure, QUICK, readAll } from "../support/reader.ts";
import { startServer } from "../support/server.ts";
import { fold, stateOf, statusText } from "../support/wire.ts";
import { greeter, startOldAgent } from "./old-agent.ts";
import { oldSend, oldWire, TRANSPORTS } from "./scene.ts";

const textOf = (task) => task.artifacts[0].parts.map(({ text }) => text).join("");

/** A receiver for one agent's posts, and the events that it has handed on. */
async function receiving(agent) {
  const events = [];
  const receiver = createReceiver({
    agent,
    token: "word",
    onEvent: ({ event }) => events.push(event),
  });
  const { url } = await listen(createServer(receiver.node));
  const ended = () => expect.poll(() => events.map(stateOf)).toContain("COMPLETED");
  return { config: { url, token: "word" }, task: () => ended().then(() => fold(events)) };
}

describe.each(TRANSPORTS)("an agent on the official SDK 0.3, over %s,", (transport) => {
  async function start(run, options) {
    const { url, posted } = await startOldAgent(run, transport);
    const proxy = await startCuttingProxy(url);
    return {
      proxy,
      posted,
      url: proxy.url,
      agent: await connect(proxy.url, { ...QUICK, ...options }),
    };
  }

  test("L3: has a card with no defect, read as one of 1.0", async () => {
    const { agent, url } = await start(greeter);
    const security = {
      securitySchemes: { key: { apiKeySecurityScheme: { location: "header", name: "X-Key" } } },
      securityRequirements: [{ schemes: { key: {} } }],
    };
    expect(agent).toMatchObject({
      cardDefects: [],
      endpoint: { url: `${url}/a2a`, protocolBinding: transport, protocolVersion: "0.3" },
      card: { capabilities: { extendedAgentCard: true }, ...security },
    });
    expect((await agent.getExtendedCard()).card).toMatchObject({
      description: "In full",
      ...security,
    });
  });

  test.each([true, false])(
    "M4: pauses at a question and is answered (streaming: %s)",
    async (stream) => {
      const { agent } = await start(greeter, { stream });
      const handle = await agent.send("go");
      expect((await handle.result()).question.text).toBe("Who?");
      await handle.reply("Ada");
      expect((await handle.result()).text).toBe("Hello, Ada");

      const history = async (historyLength) =>
        (await agent.getTask(handle.id, { historyLength })).history;
      expect((await history())[0]).toMatchObject({ role: "ROLE_USER", parts: [{ text: "go" }] });
      expect([(await history(1)).length, await history(0)]).toEqual([1, undefined]);
    },
  );

  test("is sent files and data, and sends them back", async () => {
    const { agent } = await start(({ parts, chunk, status }) => {
      chunk(parts);
      status("completed");
    });
    const parts = [
      { raw: "AP8Q", mediaType: "image/png" },
      { url: "https://files.test/a.pdf", mediaType: "application/pdf" },
      { data: { data: 1 } },
      // Over HTTP+JSON, this SDK drops a file's name and the metadata that marks a boxed value.
      ...(transport === "JSONRPC" ? [{ data: [1, null] }, { raw: "aGk=", filename: "a.txt" }] : []),
    ];
    expect((await (await agent.send(parts)).result()).artifacts[0].parts).toEqual(parts);
  });

  test.each([
    ["polled", undefined],
    ["resubscribed to if that is asked for", true],
  ])("A1: after a cut is %s, and what it said meanwhile arrives once", async (_, stream) => {
    const [down, up] = [gate(), gate()];
    const { agent, proxy } = await start(
      async ({ chunk, status }) => {
        chunk("a");
        await down.pass();
        chunk("b", true);
        await up.pass();
        chunk("c", true);
        status("completed");
      },
      { stream },
    );
    const subscribe = vi.spyOn(agent.calls, "subscribeToTask");
    const seen = await readAll(await agent.send("go"), ({ text, state }) => {
      if (text === "a") proxy.cut();
      if (state === "reconnecting") down.open();
      if (text === "b") up.open();
    });
    expect(seen).toMatchObject({ pieces: ["a", "b", "c"], replacements: 0 });
    expect(subscribe.mock.calls.length > 0).toBe(stream === true);
  });

  test("is cancelled, and its refusals have the codes of 1.0", async () => {
    const { agent } = await start(({ text, status }) =>
      text === "wait" ? forever() : status("completed"),
    );
    expect((await (await agent.send("wait")).cancel()).status.state).toBe("TASK_STATE_CANCELED");

    const { task } = await (await agent.send("go")).result();
    const errors = await Promise.all(
      [agent.getTask("none"), agent.cancel(task.id), agent.listTasks()].map(failure),
    );
    expect(errors.map(({ code }) => code)).toEqual([
      "TASK_NOT_FOUND",
      "TASK_NOT_CANCELABLE",
      "UNSUPPORTED_OPERATION",
    ]);
  });

  test("has push configurations made inline and apart, read, listed and deleted", async () => {
    const { url } = await startHook();
    const { agent } = await start(forever);
    const { id: taskId } = await agent.send("go", {
      pushConfig: { id: "inline", url },
      stream: false,
    });
    const config = {
      taskId,
      url,
      token: "word",
      authentication: { scheme: "Bearer", credentials: "x" },
    };
    const { id } = await agent.createPushConfig(config);
    expect(await agent.getPushConfig({ taskId, id })).toEqual({ ...config, id });

    const ids = async () =>
      (await agent.listPushConfigs({ taskId })).configs.map((each) => each.id);
    expect(await ids()).toEqual(["inline", id]);
    await agent.deletePushConfig({ taskId, id });
    expect(await ids()).toEqual(["inline"]);
  });

  test("posts to our receiver", async () => {
    const { agent, posted } = await start((turn) => greeter({ ...turn, isFollowUp: true }));
    const receiver = await receiving(agent);
    await agent.send("Ada", { pushConfig: receiver.config, stream: false });
    expect(textOf(await receiver.task())).toBe("Hello, Ada");
    await posted();
  });

  test.each([
    ["a delegate", (to) => parent({ to })],
    ["behind a gateway", (to) => startServer([], { gateway: { to: [to] } })],
  ])("as %s, has its question answered", async (_, front) => {
    const { wire } = await front((await startOldAgent(greeter, transport)).url);
    const paused = await wire.send("go");
    expect(statusText(paused)).toBe("Who?");
    const done = await wire.send("Ada", { taskId: paused.id });
    expect([done.status.state, textOf(done)]).toEqual(["TASK_STATE_COMPLETED", "Hello, Ada"]);
  });

  test("is inspected with no departure found", async () => {
    const run = (turn) => greeter({ ...turn, isFollowUp: true });
    const { url } = await startOldAgent(run, transport);
    const api = operatorOf((await startServer([], { inspect: [url] })).server);
    const connection = await api.post("connections", { url });
    expect(connection).toMatchObject({ name: "old", defects: [] });

    const { taskId } = await api.post("agents/old/messages", { parts: [{ text: "Ada" }] });
    await expect.poll(() => api.ids("state=TASK_STATE_COMPLETED")).toEqual([taskId]);
    expect(await api.get(`tasks/${taskId}/held`)).toHaveProperty("task");
    const { exchanges, departures } = await api.get("connections/old/wire");
    expect(exchanges.map(({ label }) => label).join()).toMatch(/message[/:]stream/);
    expect(departures).toEqual([]);
  });
});

test("the command line talks to a 0.3 agent only if it is asked to", async () => {
  const { url } = await startOldAgent((turn) => greeter({ ...turn, isFollowUp: true }));
  expect(await caller(url).failure("send --text Ada")).toMatchObject({
    code: "VersionNotSupportedError",
    hint: expect.stringContaining("--a2a-version 0.3"),
  });
  expect(await caller(url).run("send --text Ada --a2a-version 0.3")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Hello, Ada"),
  });
});

test("the inspector finds what is wrong in 0.3, by the rules of 0.3", async () => {
  const update = {
    kind: "status-update",
    taskId: "t",
    contextId: "c",
    status: { state: "TASK_STATE_COMPLETED" },
  };
  const mock = await startMockAgent(
    { "message/stream": (call) => call.emit(update).end() },
    (url) => ({
      supportedInterfaces: undefined,
      url,
    }),
  );
  const api = operatorOf((await startServer([], { inspect: [mock.url] })).server);
  await api.post("connections", { url: mock.url });
  await api.post("agents/mock/messages", { parts: [{ text: "go" }] });
  await expect
    .poll(async () => (await api.get("connections/mock/wire")).departures)
    .toMatchObject([
      { field: "status.state", section: "6.2 of A2A 0.3" },
      { field: "final", problem: "is required" },
    ]);
  expect(legacyDepartures("task", { id: "t", status: { state: "working" } }, "proto")).toHaveLength(
    2,
  );
});

test("our receiver reads the signed posts of a webhook that was made over 0.3", async () => {
  const { wire } = await startServer(
    (task) => task.artifact("list", [{ data: [1] }]),
    localWebhooks(),
  );
  const receiver = await receiving(wire.url);
  await oldWire(wire).rpc(
    "message/send",
    oldSend("go", {}, { pushNotificationConfig: receiver.config }),
  );
  expect((await receiver.task()).artifacts[0].parts).toEqual([{ data: [1] }]);
});

describe("L4: choosing a version", () => {
  const HOME = "https://agent.test";
  const offer = (protocolBinding, protocolVersion) => ({
    url: HOME,
    protocolBinding,
    protocolVersion,
  });
  const connectTo = (supportedInterfaces, options) =>
    connect(HOME, {
      ...options,
      fetch: async () => Response.json(mockCard(HOME, { supportedInterfaces })),
    });

  test("1.0 is taken wherever the card lists it", async () => {
    const agent = await connectTo([offer("JSONRPC", "0.3"), offer("HTTP+JSON", "1.0")]);
    expect(agent).toMatchObject({ endpoint: { protocolVersion: "1.0" }, warnings: [] });
  });

  test.each(["0.3.0", "0.2.6"])(
    "%s is taken, with a warning, if 1.0 is only on an unknown binding",
    async (version) => {
      const agent = await connectTo([offer("WEBSOCKET", "1.0"), offer("JSONRPC", version)]);
      expect(agent).toMatchObject({
        endpoint: { protocolVersion: "0.3" },
        warnings: [expect.stringContaining("0.3")],
      });
    },
  );

  test("in 0.3, JSON-RPC is taken before HTTP+JSON", async () => {
    const agent = await connectTo([offer("HTTP+JSON", "0.3"), offer("JSONRPC", "0.3")]);
    expect(agent.endpoint.protocolBinding).toBe("JSONRPC");
  });

  test("protocolVersion 1.0 refuses an agent that has only 0.3", async () => {
    const error = await failure(connectTo([offer("JSONRPC", "0.3")], { protocolVersion: "1.0" }));
    expect(error).toMatchObject({
      code: "NO_USABLE_INTERFACE",
      message: "The card offers JSONRPC 0.3",
    });
  });

  test.each(TRANSPORTS)(
    "protocolVersion 0.3 reaches our own server over %s, and resumes by replay",
    async (binding) => {
      const down = gate();
      const run = (task) =>
        task.step("write", async (step) => {
          await step.progress("one");
          await down.pass();
          await step.progress("two");
          await step.progress("three");
        });
      const proxy = await startCuttingProxy((await startServer(run)).server.url);
      const agent = await connect(proxy.url, { ...QUICK, binding, protocolVersion: "0.3" });
      expect(agent).toMatchObject({ endpoint: { protocolVersion: "0.3" }, warnings: [] });

      const { said } = await readAll(await agent.send("go"), ({ text, state }) => {
        if (text === "one") proxy.cut();
        if (state === "reconnecting") down.open();
      });
      expect(said).toEqual(["one", "two", "three"]);
      expect(await failure(agent.getTask("none"))).toMatchObject({
        code: "TASK_NOT_FOUND",
        taskId: "none",
      });
    },
  );

  test("a 1.0 interface that is not served is reported, though 0.3 is offered too", async () => {
    const mock = await startMockAgent({}, (url) => ({
      supportedInterfaces: ["1.0", "0.3"].map((version) => ({ ...offer("JSONRPC", version), url })),
    }));
    const agent = await connect(mock.url);
    expect((await failure(agent.send("go"))).code).toBe("VERSION_MISMATCH");
    expect(mock.calls.filter(({ method }) => method.includes("/"))).toEqual([]);
  });
});
