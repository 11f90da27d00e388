import { apiKeys } from "longhaul";
import { describe, expect, test } from "vitest";
import { withLegacyFields } from "../../src/server/legacy/card.ts";
import { forever, gate } from "../support/gate.ts";
import { localWebhooks, publishedKeys, startHook, verifyPost } from "../support/hook.ts";
import { startServer } from "../support/server.ts";
import { refusal } from "../support/wire.ts";
import { collect, oldClient, oldSend, oldWire, TRANSPORTS } from "./scene.ts";

const echo = (task) => task.artifact("echo", task.input.message.parts);
const asker = async (task) => `Hello, ${(await task.ask("name", "Who?")).text}`;
const outline = (events) =>
  events.map(({ kind, status, final }) =>
    [kind, status?.state, final && "final"].filter(Boolean).join(" "),
  );

describe.each(TRANSPORTS)("the official 0.3 client over %s", (transport) => {
  async function start(agent, options) {
    const running = await startServer(agent, options);
    return { ...running, client: await oldClient(running.wire.url, transport) };
  }

  test("sends text, files and data, and gets them back", async () => {
    const { client, wire } = await start(echo);
    const parts = [
      { kind: "text", text: "héllo" },
      { kind: "file", file: { bytes: "AP8Q", mimeType: "image/png" } },
      { kind: "file", file: { uri: "https://files.test/a.pdf", mimeType: "application/pdf" } },
      { kind: "data", data: { data: { kind: "task" } } },
    ];
    const task = await client.sendMessage(oldSend(parts));
    expect(task).toMatchObject({ kind: "task", status: { state: "completed" } });
    expect(task.artifacts[0].parts).toEqual(parts);
    expect(await client.getTask({ id: task.id })).toEqual(task);
    expect((await wire.get(task.id)).history[0].parts).toEqual([
      { text: "héllo" },
      { raw: "AP8Q", mediaType: "image/png" },
      { url: "https://files.test/a.pdf", mediaType: "application/pdf" },
      { data: { data: { kind: "task" } } },
    ]);
  });

  test("gets a bare Message", async () => {
    const { client } = await start({ run: echo, reply: () => "Hi" });
    const said = { kind: "message", role: "agent", parts: [{ kind: "text", text: "Hi" }] };
    expect(await client.sendMessage(oldSend("a"))).toMatchObject(said);
    expect(await collect(client.sendMessageStream(oldSend("b")))).toMatchObject([said]);
  });

  test("M4: streams to a question, which is final, and answers it", async () => {
    const { client } = await start(asker);
    const first = await collect(client.sendMessageStream(oldSend("go")));
    expect(outline(first)).toEqual([
      "task submitted",
      "status-update working",
      "status-update input-required final",
    ]);
    const rest = await collect(client.sendMessageStream(oldSend("Ada", { taskId: first[0].id })));
    expect(outline(rest).slice(-2)).toEqual(["artifact-update", "status-update completed final"]);
    expect(rest.at(-2).artifact.parts).toEqual([{ kind: "text", text: "Hello, Ada" }]);
  });

  test("resubscribes, and is let go at a question or an ending, even one that it missed", async () => {
    const held = gate();
    const { client, wire } = await start(async (task) => {
      await task.step("hold", () => held.pass());
      return asker(task);
    });
    const { id } = await client.sendMessage(oldSend("go", {}, { blocking: false }));
    const events = client.resubscribeTask({ id });
    expect((await events.next()).value.kind).toBe("task");
    held.open();
    expect(outline(await collect(events)).at(-1)).toBe("status-update input-required final");

    await wire.send("Ada", { taskId: id });
    expect(outline(await collect(client.resubscribeTask({ id })))).toEqual([
      "task completed",
      "status-update completed final",
    ]);
  });

  test("cancels, and knows each refusal for what it is", async () => {
    const { client, wire } = await start((task) => (task.input.text === "wait" ? forever() : "ok"));
    const { id } = await client.sendMessage(oldSend("wait", {}, { blocking: false }));
    expect((await client.cancelTask({ id })).status.state).toBe("canceled");

    const done = await wire.send("go");
    const errors = await Promise.all(
      [
        client.cancelTask({ id: done.id }),
        client.getTask({ id: "none" }),
        client.transport.getExtendedAgentCard(),
      ].map(refusal),
    );
    expect(errors.map(({ name }) => name)).toEqual([
      "TaskNotCancelableError",
      "TaskNotFoundError",
      "AuthenticatedExtendedCardNotConfiguredError",
    ]);
    const streamed = await refusal(collect(client.resubscribeTask({ id: "none" })));
    expect(streamed.message).toContain("Task none was not found");
  });

  test("manages push configurations, and is posted Tasks", async () => {
    const { client } = await start(asker, localWebhooks());
    const hook = await startHook();
    const { id } = await client.sendMessage(oldSend("go"));
    const authentication = { schemes: ["Bearer", "Basic"], credentials: "secret" };
    const pushNotificationConfig = { id: "one", url: hook.url, token: "word", authentication };
    const shown = {
      taskId: id,
      pushNotificationConfig: { id: "one", url: hook.url, authentication: { schemes: ["Bearer"] } },
    };
    const key = { id, pushNotificationConfigId: "one" };
    expect(
      await client.setTaskPushNotificationConfig({ taskId: id, pushNotificationConfig }),
    ).toMatchObject(shown);
    expect(await client.getTaskPushNotificationConfig(key)).toMatchObject(shown);
    expect(await client.listTaskPushNotificationConfig({ id })).toMatchObject([shown]);

    await client.sendMessage(oldSend("Ada", { taskId: id }));
    await expect.poll(() => hook.events().at(-1)?.status.state).toBe("completed");
    expect(hook.posts.at(-1)).toMatchObject({
      event: { kind: "task", id, artifacts: [{ parts: [{ kind: "text", text: "Hello, Ada" }] }] },
      headers: {
        "content-type": "application/json",
        "x-a2a-notification-token": "word",
        authorization: "Bearer secret",
      },
    });

    await client.deleteTaskPushNotificationConfig(key);
    expect(await client.listTaskPushNotificationConfig({ id })).toEqual([]);
  });

  test("authenticates as the card says, gets the extended card, and sees only its own tasks", async () => {
    const keys = ["ann", "bob"].map((id) => ({ id, key: id.repeat(12) }));
    const extendedCard = (_, { caller }) => ({ description: `For ${caller.id}` });
    const { client } = await start(echo, { authenticate: apiKeys({ keys }), extendedCard });
    const { securitySchemes, security } = client.agentCard;
    const scheme = securitySchemes[Object.keys(security[0])[0]];
    expect(scheme).toMatchObject({ type: "apiKey", in: "header" });
    const [ann, bob] = keys.map(({ key }) => ({ serviceParameters: { [scheme.name]: key } }));

    const { id } = await client.sendMessage(oldSend("go"), ann);
    expect((await refusal(client.getTask({ id }, bob))).name).toBe("TaskNotFoundError");
    expect((await refusal(client.getTask({ id }))).message).toContain("UNAUTHENTICATED");
    expect(await client.getAgentCard(ann)).toMatchObject({
      description: "For ann",
      protocolVersion: "0.3.0",
    });
  });

  test("is sent a large file as a link", async () => {
    const bytes = Buffer.alloc(2 * 1024 * 1024, 7);
    const { client } = await start((task) =>
      task.artifact("big", [{ raw: bytes.toString("base64") }]),
    );
    const events = await collect(client.sendMessageStream(oldSend("go")));
    const { uri } = events.find(({ artifact }) => artifact).artifact.parts[0].file;
    expect(bytes.equals(Buffer.from(await (await fetch(uri)).arrayBuffer()))).toBe(true);
  });
});

describe("on the wire", () => {
  test("a send blocks by default, and data that is no object is boxed as the SDKs box it", async () => {
    const { wire } = await startServer(echo);
    const boxed = { kind: "data", data: { value: [1] }, metadata: { data_part_compat: true } };
    const task = await oldWire(wire).rpc("message/send", oldSend([boxed]));
    expect(task.artifacts[0].parts).toEqual([boxed]);
    expect((await wire.get(task.id)).artifacts[0].parts).toEqual([{ data: [1] }]);
  });

  test("events have their SSE ids, and X-A2A-Extensions asks for a replay", async () => {
    const { wire } = await startServer(echo);
    const whole = await oldWire(wire).stream("message/stream", oldSend("go"));
    const [{ id }] = await whole.all();
    expect(whole.ids).toEqual(["1", "2", "3", "4"]);

    const headers = {
      "a2a-version": "0.3",
      "x-a2a-extensions": "urn:longhaul:replay",
      "last-event-id": "2",
    };
    const replay = await wire.with(headers).stream("tasks/resubscribe", { id });
    expect(await replay.all()).toEqual(whole.events.slice(2));
    expect(replay.response.headers.get("x-a2a-extensions")).toBe("urn:longhaul:replay");
  });

  const sending = (...rest) => ["message/send", oldSend(...rest)];
  test.each([
    ["message.parts[0].file.bytes", "base64", ...sending([{ kind: "file", file: { bytes: "!" } }])],
    ["message.parts[0]", "file (with bytes or a URI)", ...sending([{ kind: "file", file: {} }])],
    ["message.parts[0].kind", '"text"', ...sending([{ kind: "video", text: "a" }])],
    ["message.parts[0].text", "required", ...sending([{ kind: "text", data: {} }])],
    ["message.parts", "at least one", ...sending([])],
    ["message.role", '"user"', ...sending("a", { role: "agent" })],
    ["message.kind", '"message"', ...sending("a", { kind: "task" })],
    ["configuration.blocking", "true or false", ...sending("a", {}, { blocking: "maybe" })],
    [
      "configuration.pushNotificationConfig.url",
      "not a URL",
      ...sending("a", {}, { pushNotificationConfig: { url: "x" } }),
    ],
    ["message", "required", "message/send", {}],
    ["params", "object", "message/send", []],
    ["pushNotificationConfig", "object", "tasks/pushNotificationConfig/set", { taskId: "t" }],
    [
      "pushNotificationConfig.url",
      "required",
      "tasks/pushNotificationConfig/set",
      { taskId: "t", pushNotificationConfig: {} },
    ],
    ["pushNotificationConfigId", "required", "tasks/pushNotificationConfig/delete", { id: "t" }],
    ["id", "required", "tasks/pushNotificationConfig/list", {}],
  ])("an error names %s as the caller spelt it", async (field, problem, method, params) => {
    const { wire } = await startServer(echo);
    const { error } = await (await oldWire(wire).call(method, params)).json();
    expect(error).toMatchObject({ code: -32602, data: { field } });
    expect(error.message).toContain(`Invalid ${field}: `);
    expect(error.message).toContain(problem);
  });

  test("HTTP+JSON reads snake_case, lists tasks, and names its own fields", async () => {
    const wire = oldWire((await startServer(echo)).wire);
    const send = (file) =>
      wire.http("POST", "/v1/message:send", {
        message: { message_id: "m", role: "ROLE_USER", content: [{ file }] },
      });
    const { task } = await (
      await send({ file_with_uri: "", file_with_bytes: "AP8Q", name: "a" })
    ).json();
    expect(task.artifacts[0].parts).toEqual([{ file: { fileWithBytes: "AP8Q", name: "a" } }]);
    expect(await (await wire.http("GET", "/v1/tasks")).json()).toMatchObject([{ id: task.id }]);

    const refused = await send({ fileWithBytes: "!" });
    expect([refused.status, await refused.json()]).toMatchObject([
      400,
      { code: -32602, data: { field: "message.content[0].file.fileWithBytes" } },
    ]);
  });

  test("L4: a request whose spelling and version disagree is told which header to send", async () => {
    const { wire } = await startServer(echo);
    const said = async (response) => JSON.stringify(await (await response).json());
    expect(await said(oldWire(wire).call("GetTask", { id: "t" }))).toMatch(
      /-32009.*A2A-Version: 1\.0/,
    );
    expect(await said(wire.call("tasks/get", { id: "t" }))).toContain("-32601");
    expect(await said(wire.http("GET", "/v1/tasks/t"))).toMatch(/-32009.*A2A-Version: 0\.3/);
    expect(await said(oldWire(wire).call("tasks/list", {}))).toMatch(/-32601.*message\/send/);
  });

  test("a push configuration with no id is the task's one, and is replaced when set again", async () => {
    const wire = oldWire((await startServer(asker, localWebhooks())).wire);
    const hook = await startHook();
    const { id } = await wire.rpc("message/send", oldSend("go"));
    for (const url of [`${hook.url}1`, `${hook.url}2`])
      await wire.rpc("tasks/pushNotificationConfig/set", {
        taskId: id,
        pushNotificationConfig: { url },
      });

    const config = { taskId: id, pushNotificationConfig: { id, url: `${hook.url}2` } };
    expect(await wire.rpc("tasks/pushNotificationConfig/get", { id })).toEqual(config);
    expect(await wire.rpc("tasks/pushNotificationConfig/list", { id })).toEqual([config]);
  });

  test("a webhook is posted each chunk once, in the signed Task that ends it", async () => {
    const run = (task) =>
      task.step("write", async (step) => {
        const report = step.artifact("report");
        for (let count = 0; count < 2000; count++) {
          await report.append("¤");
          if (count % 200 === 0) await step.progress(`At ${count}`);
        }
      });
    const { wire, server } = await startServer(run, localWebhooks());
    const hook = await startHook();
    await oldWire(wire).rpc(
      "message/send",
      oldSend("go", {}, { pushNotificationConfig: { url: hook.url } }),
    );

    await expect.poll(() => hook.events().at(-1)?.status.state).toBe("completed");
    expect(new Set(hook.events().map(({ kind }) => kind))).toEqual(new Set(["task"]));
    expect(
      hook.posts
        .map(({ body }) => body)
        .join()
        .match(/¤/g),
    ).toHaveLength(2000);
    expect(hook.posts.some(({ body }) => body.includes("At 0"))).toBe(true);
    const { payload } = await verifyPost(hook.posts.at(-1), await publishedKeys(server.url));
    expect(payload.generation).toBe(hook.events().at(-1).metadata.generation);
  });

  test("a webhook that lags is not posted the partial artifacts that its task went on to discard", async () => {
    const run = async (task) => {
      const written = gate();
      const draft = task.step("write", async (step) => {
        await step.artifact("draft").append("unchecked");
        written.open();
        await forever();
      });
      await written.pass();
      await Promise.all([draft, task.ask("go on", "Go on?")]);
    };
    const { wire } = await startServer({ run, partialArtifacts: "discard" }, localWebhooks());
    const hook = await startHook(() => 503);
    const send = oldSend("go", {}, { pushNotificationConfig: { url: hook.url } });
    const { id, artifacts } = await oldWire(wire).rpc("message/send", send);
    expect(artifacts).toHaveLength(1);

    await wire.cancel(id);
    // A try that began before the cancel is over once another has followed it.
    await hook.asked(hook.requests.length + 2);
    hook.answer = () => 200;
    await expect.poll(() => hook.events().at(-1)?.status.state).toBe("canceled");
    expect(hook.events().map(({ status }) => status.state)).toContain("input-required");
    expect(JSON.stringify(hook.events())).not.toContain("unchecked");
  });
});

describe("the card", () => {
  const cardOf = async (wire) => (await wire.http("GET", "/.well-known/agent-card.json")).json();

  test("has the fields of 0.3 only for those who name no later version, unless that is turned off", async () => {
    const { wire } = await startServer(echo);
    const pure = await cardOf(wire);
    expect(pure).not.toHaveProperty("url");
    expect(await cardOf(oldWire(wire))).toMatchObject({
      ...pure,
      url: wire.url,
      protocolVersion: "0.3.0",
      preferredTransport: "JSONRPC",
      additionalInterfaces: TRANSPORTS.map((transport) => ({ url: wire.url, transport })),
    });

    const strict = await startServer(echo, { legacyCard: false });
    expect(await cardOf(oldWire(strict.wire))).toEqual(await cardOf(strict.wire));
  });

  test("offers no gRPC to 0.3, and spells its security for both versions", () => {
    const key = { apiKeySecurityScheme: { location: "header", name: "X-Key" } };
    const card = withLegacyFields({
      capabilities: { extendedAgentCard: true },
      skills: [],
      supportedInterfaces: ["GRPC", "JSONRPC"].map((name) => ({
        url: name,
        protocolBinding: name,
      })),
      securitySchemes: { key },
      securityRequirements: [{ schemes: { key: {} } }],
    });
    expect(card).toMatchObject({
      url: "JSONRPC",
      additionalInterfaces: [{ transport: "JSONRPC" }],
      supportsAuthenticatedExtendedCard: true,
      securitySchemes: { key: { ...key, type: "apiKey", in: "header", name: "X-Key" } },
      security: [{ key: [] }],
    });
  });
});
