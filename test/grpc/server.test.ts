import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { BinaryWriter } from "@bufbuild/protobuf/wire";
import { describe, expect, test } from "vitest";
import { REPLAY_EXTENSION } from "../../src/protocol/extensions.ts";
import { forever, gate } from "../support/gate.ts";
import { grpcCaller } from "../support/grpc.ts";
import { listen } from "../support/listen.ts";
import { freePort } from "../support/ports.ts";
import { startServer } from "../support/server.ts";
import { generationOf } from "../support/wire.ts";

const echo = (task) => task.input.text;
const saying = (parts, more = {}) => ({
  message: { messageId: randomUUID(), role: "ROLE_USER", parts, ...more },
});
const hello = () => saying([{ text: "hello" }]);

async function start(agents = echo, options = {}) {
  const scene = await startServer(agents, { grpcPort: 0, ...options });
  return { ...scene, grpc: grpcCaller(scene.server) };
}

async function interfacesAt(url) {
  const headers = { "a2a-version": "1.0" };
  const response = await fetch(`${url}/.well-known/agent-card.json`, { headers });
  return (await response.json()).supportedInterfaces.filter(
    (each) => each.protocolVersion === "1.0",
  );
}

test("the card lists gRPC after the HTTP bindings, and a send there completes", async () => {
  const { server, grpc } = await start();
  expect((await interfacesAt(server.url))[2]).toEqual({
    url: `127.0.0.1:${server.grpcPort}`,
    protocolBinding: "GRPC",
    protocolVersion: "1.0",
  });

  const { result } = await grpc.call("SendMessage", hello());
  expect(result.task.artifacts[0].parts).toMatchObject([{ text: "hello" }]);
  const { events, error } = await grpc.call("SendStreamingMessage", hello());
  expect(error).toBeUndefined();
  expect(events.at(-1).statusUpdate.status.state).toBe("TASK_STATE_COMPLETED");
});

test("agents on one port are told apart by their cards' tenants", async () => {
  const agents = ["one", "two"].map((name) => ({ name, run: () => name }));
  const { server, grpc } = await start(agents);
  const answerTo = async (tenant) => {
    const { result, error } = await grpc.call("SendMessage", { ...hello(), tenant });
    return error ?? result.task.artifacts[0].parts[0].text;
  };

  expect(await answerTo((await interfacesAt(server.agents[1].url))[2].tenant)).toBe("two");
  expect(await answerTo(undefined)).toBe("one");
  expect(await answerTo("agent:three")).toMatchObject({
    reason: "INVALID_PARAMS",
    field: "tenant",
  });
});

test("errors carry their reason, task and field", async () => {
  const { grpc } = await start();
  expect((await grpc.call("SubscribeToTask", { id: "none" })).error).toMatchObject({
    status: "NOT_FOUND",
    reason: "TASK_NOT_FOUND",
    taskId: "none",
  });
  expect((await grpc.call("SendMessage", saying([]))).error).toMatchObject({
    status: "INVALID_ARGUMENT",
    field: "message.parts",
  });
  for (const version of ["99.0", "0.3", undefined]) {
    const { error } = await grpc.call("SendMessage", hello(), { "a2a-version": version });
    expect(error).toMatchObject({ status: "FAILED_PRECONDITION", reason: "VERSION_NOT_SUPPORTED" });
  }
});

test("a call may have a deadline that is a month away", async () => {
  const { grpc } = await start();
  const deadline = Date.now() + 30 * 24 * 60 * 60 * 1000;
  const { error, result } = await grpc.call("SendMessage", hello(), {}, { deadline });
  expect(error ?? result.task.status.state).toBe("TASK_STATE_COMPLETED");
});

describe("content", () => {
  test("values that protobuf could lose come back as they were sent", async () => {
    const { grpc, wire } = await start(() => "done");
    const parts = [
      { text: "" },
      { text: "\uFEFFmarked \0 😀" },
      { data: null },
      { raw: "" },
      { data: JSON.parse('{"__proto__":{"a":[null,0,false,"","__proto__"]},"data":null}') },
      { text: "x", metadata: { parts: [{}] } },
    ];
    const { task } = (await grpc.call("SendMessage", saying(parts))).result;
    expect(JSON.stringify(task.history[0].parts)).toBe(JSON.stringify(parts));
    expect(JSON.stringify((await wire.get(task.id)).history[0].parts)).toBe(JSON.stringify(parts));
  });

  test("a history length of 0 is not an absent one, and a page size of 0 is", async () => {
    const { grpc } = await start();
    const { id } = (await grpc.call("SendMessage", hello())).result.task;
    expect((await grpc.call("GetTask", { id })).result.history).toHaveLength(1);
    expect((await grpc.call("GetTask", { id, historyLength: 0 })).result.history).toBeUndefined();
    expect((await grpc.call("ListTasks", { pageSize: 0 })).result.tasks).toHaveLength(1);
  });

  test("a message over 4 MiB goes both ways, and a large file is a link that works", async () => {
    const bytes = randomBytes(2_000_000);
    const { grpc } = await start(async (task) => {
      await task.artifact("file", { raw: bytes.toString("base64") });
      return task.input.text;
    });
    const text = "x".repeat(5_000_000);
    const [file, result] = (await grpc.call("SendMessage", saying([{ text }]))).result.task
      .artifacts;
    expect(result.parts[0].text.length).toBe(text.length);
    expect(bytes.equals(Buffer.from(await (await fetch(file.parts[0].url)).arrayBuffer()))).toBe(
      true,
    );
  });
});

describe("bad input", () => {
  const field = (number, ...bytes) =>
    Buffer.from(new BinaryWriter().tag(number, 2).bytes(Buffer.concat(bytes)).finish());
  const withPart = (part, role = 1) =>
    field(2, field(1, Buffer.from("m")), Buffer.from([0x20, role]), field(5, part));
  const nested = (depth) => {
    let value = Buffer.from([0x20, 1]);
    for (let level = 0; level < depth; level++) value = field(6, field(1, value));
    return withPart(field(4, value));
  };

  test("is refused by name, and nothing is stored", async () => {
    const { grpc, logs } = await start(echo, { limits: { requestBytes: 200_000 } });
    for (const [request, reason, words] of [
      [Buffer.from("not protobuf"), "PARSE_ERROR", "SendMessage"],
      [withPart(field(1, Buffer.from([0xff]))), "PARSE_ERROR", "utf-8"],
      [Buffer.alloc(0), "INVALID_PARAMS", "message"],
      [withPart(field(1), 7), "INVALID_PARAMS", "message.role"],
      [withPart(Buffer.alloc(0)), "INVALID_PARAMS", "message.parts[0]"],
      [field(2, Buffer.from("2a00".repeat(90_000), "hex")), "INVALID_PARAMS", "1000 parts"],
      [withPart(field(4, Buffer.from("11000000000000f87f", "hex"))), "INVALID_PARAMS", "NaN"],
      [nested(101), "INVALID_PARAMS", "depth limit of 100"],
      [nested(6000), "INVALID_PARAMS", "depth limit of 100"],
      [saying([{ data: [{ a: { ["k".repeat(16_001)]: 1 } }] }]), "INVALID_PARAMS", "a key that"],
      [saying([{ text: "x".repeat(200_001) }]), undefined, "200000"],
    ]) {
      const { error } = await grpc.call("SendMessage", request);
      expect([error.reason, error.message]).toEqual([reason, expect.stringContaining(words)]);
    }
    expect((await grpc.call("ListTasks")).result.tasks).toBeUndefined();
    expect(logs.filter(({ level }) => level >= 50)).toEqual([]);
  });

  test("a full server says when to come back", async () => {
    const { grpc } = await start(forever, { limits: { runningTasks: 1, backlog: 0 } });
    await once(grpc.open("SendStreamingMessage", hello()), "data");
    expect((await grpc.call("SendMessage", hello())).error).toMatchObject({
      status: "RESOURCE_EXHAUSTED",
      reason: "OVERLOADED",
      retryAfter: expect.toSatisfy((ms) => ms >= 1000),
    });
  });
});

describe("callers", () => {
  test("metadata is what `authenticate` sees as headers", async () => {
    const authenticate = ({ headers }) =>
      headers["x-key"] === "sesame" ? { id: "ann" } : undefined;
    const { grpc } = await start((task) => task.caller.id, { authenticate });
    expect((await grpc.call("SendMessage", hello())).error.status).toBe("UNAUTHENTICATED");
    const { result } = await grpc.call("SendMessage", hello(), { "x-key": "sesame" });
    expect(result.task.artifacts[0].parts[0].text).toBe("ann");
  });

  test("anonymous ones list nothing if they may have come through a proxy", async () => {
    const { grpc, server } = await start();
    const behind = await start(echo, { grpcAddress: "agents.test:443" });
    for (const each of [grpc, behind.grpc]) await each.call("SendMessage", hello());

    const count = async (caller) => (await caller.call("ListTasks")).result.totalSize ?? 0;
    const callers = [
      grpc,
      grpcCaller(server, { "x-forwarded-for": "192.0.2.1" }),
      grpcCaller(server, { origin: "https://page.test" }),
      grpcCaller(server, {}, { "grpc.default_authority": "agents.test" }),
      behind.grpc,
    ];
    expect(await Promise.all(callers.map(count))).toEqual([1, 0, 0, 0, 0]);
    expect((await interfacesAt(behind.server.url))[2].url).toBe("agents.test:443");
  });
});

describe("streams", () => {
  test("a subscriber that asks for it is replayed what came after its cursor", async () => {
    const { grpc } = await start();
    const { events } = await grpc.call("SendStreamingMessage", hello());
    const replay = await grpc.call(
      "SubscribeToTask",
      { id: events[0].task.id },
      { "a2a-extensions": `urn:other, ${REPLAY_EXTENSION}`, "last-event-id": "1" },
    );
    expect(replay.events).toEqual(events.slice(1));
    expect(replay.headers["a2a-extensions"]).toBe(REPLAY_EXTENSION);
  });

  test("a reader that stalls holds nobody up, and then gets every event once", async () => {
    const chunks = Array.from({ length: 300 }, (_, index) => `${index}`.padEnd(20_000, "."));
    const { grpc, wire } = await start((task) =>
      task.step("write", async (step) => {
        const out = step.artifact("out");
        for (const chunk of chunks) await out.append(chunk);
      }),
    );
    const stream = grpc.open("SendStreamingMessage", hello());
    await once(stream, "readable");
    const { id } = stream.read().task;
    await expect.poll(async () => (await wire.get(id)).status.state).toBe("TASK_STATE_COMPLETED");

    const events = await stream.toArray();
    expect(events.map(generationOf)).toEqual(events.map((_, index) => index + 2));
    const text = events.map((event) => event.artifactUpdate?.artifact.parts[0].text).join("");
    expect(text === chunks.join("")).toBe(true);
  });

  test("a task counts as received only if all of it was sent, and keeps its trace", async () => {
    const { grpc, wire, restart } = await start(() => "x".repeat(3_000_000));
    const traceId = "0af7651916cd43dd8448eb211c80319c";
    const traceparent = `00-${traceId}-b7ad6b7169203331-01`;
    const { events } = await grpc.call("SendStreamingMessage", hello(), { traceparent });

    // Only the first event is let through.
    const abandoned = grpc.open("SendStreamingMessage", hello());
    const { id } = await new Promise((resolve) =>
      abandoned.once("data", ({ task }) => resolve(abandoned.cancel() ?? task)),
    );
    const stateOf = async () =>
      (await wire.list()).tasks.find((each) => each.id === id).status.state;
    await expect.poll(stateOf).toBe("TASK_STATE_COMPLETED");

    const { db } = (await restart()).adapter;
    const rows = await db.selectFrom("tasks").selectAll().execute();
    expect(rows.filter((row) => row.receivedAt)).toMatchObject([
      { id: events[0].task.id, trace: expect.stringContaining(traceId) },
    ]);
  });

  test("a shutdown ends a stream as UNAVAILABLE, and names the task of a blocked send", async () => {
    const held = gate();
    const { grpc, server } = await start(held.pass);
    const blocked = grpc.call("SendMessage", hello());
    await held.reached;
    const stream = grpc.open("SendStreamingMessage", hello());
    await once(stream, "data");

    const [[ending]] = await Promise.all([once(stream, "error"), server.close()]);
    expect(ending.message).toMatch(/UNAVAILABLE: The server is shutting down/);
    expect((await blocked).error).toMatchObject({
      reason: "UNAVAILABLE",
      taskId: expect.any(String),
    });
  });
});

describe("starting", () => {
  test("either port being in use is a clear error, and leaves the other free", async () => {
    const taken = Number(new URL((await listen(createServer())).url).port);
    const free = await freePort();
    await expect(start(echo, { port: free, grpcPort: taken })).rejects.toMatchObject({
      code: "PORT_IN_USE",
      hint: expect.stringContaining("--grpc-port"),
    });
    await expect(start(echo, { port: taken, grpcPort: free })).rejects.toThrow("already in use");
    expect((await start(echo, { grpcPort: free })).server.grpcPort).toBe(free);
  });

  test.each([
    [{ grpcPort: 70_000 }, "grpcPort"],
    [{ grpcAddress: "https://agents.test:443" }, "grpcAddress"],
    [{ grpcPort: undefined, grpcAddress: "agents.test:443" }, "grpcPort"],
    [{ grpcTls: { cert: "cert.pem", key: "key.pem" } }, "certificate and key"],
    [{ grpcTls: { cert: "", key: "" } }, "grpcTls"],
  ])("%j is refused", async (options, words) => {
    await expect(start(echo, options)).rejects.toThrow(words);
  });
});
