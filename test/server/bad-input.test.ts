import { once } from "node:events";
import { connect } from "node:net";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/server.ts";
import { artifactText, RestWire, refusal, resultOf, userMessage } from "../support/wire.ts";
import { echo, hang, overEachBinding } from "./scene.ts";

const withMessage = (fields) => ({ message: userMessage("go", fields) });
const withPart = (part) => withMessage({ parts: [{ text: "fine" }, part] });
const configured = (configuration) => ({ ...withMessage(), configuration });

const WRONG_FIELDS = [
  ["message", {}],
  ["message", { message: "hello" }],
  ["message.messageId", withMessage({ messageId: undefined })],
  ["message.messageId", withMessage({ messageId: "" })],
  ["message.messageId", withMessage({ messageId: 7 })],
  ["message.messageId", withMessage({ messageId: "x".repeat(513) })],
  ["message.contextId", withMessage({ contextId: "a\0b" })],
  ["message.taskId", withMessage({ taskId: ["t"] })],
  ["message.role", withMessage({ role: "banana" })],
  ["message.role", withMessage({ role: undefined })],
  ["message.role", withMessage({ role: "ROLE_AGENT" })],
  ["message.parts", withMessage({ parts: undefined })],
  ["message.parts", withMessage({ parts: [] })],
  ["message.parts", withMessage({ parts: { text: "go" } })],
  ["message.parts[1]", withPart({})],
  ["message.parts[1]", withPart(null)],
  ["message.parts[1]", withPart({ text: "a", url: "https://example.com" })],
  ["message.parts[1].text", withPart({ text: 5 })],
  ["message.parts[1].raw", withPart({ raw: "not base64!" })],
  ["message.metadata", withMessage({ metadata: [] })],
  ["message.extensions", withMessage({ extensions: "urn:x" })],
  ["configuration.returnImmediately", configured({ returnImmediately: "yes" })],
  ["configuration.historyLength", configured({ historyLength: 1.5 })],
  ["metadata", { ...withMessage(), metadata: "x" }],
];

overEachBinding((start) => {
  test("a wrong field is named, before any stream begins, and nothing is stored", async () => {
    const { wire, logs } = await start(echo);
    for (const [field, params] of WRONG_FIELDS) {
      for (const method of ["SendMessage", "SendStreamingMessage"]) {
        const error = await refusal(wire.stream(method, params));
        expect([error.reason, error.field]).toEqual(["INVALID_PARAMS", field]);
        expect(error.message).toContain(field);
      }
    }
    expect((await wire.list()).totalSize).toBe(0);
    expect(logs).toEqual([]);
  });

  test("M1, M2: other spellings are read, and only the strict one is written", async () => {
    const { wire } = await start(hang);
    const message = {
      kind: "message",
      message_id: "m",
      context_id: "c",
      task_id: null,
      role: "user",
      reference_task_ids: ["r"],
      metadata: { my_key: 1, absent: null },
      parts: [
        { kind: "text", text: "go", data: null, media_type: "text/plain" },
        { raw: "-_8", filename: null },
        { data: { last_chunk: true } },
      ],
    };
    const configuration = { return_immediately: true, history_length: "1" };
    const { task } = await wire.rpc("SendMessage", { message, configuration, metadata: null });

    expect(task.history).toEqual([
      {
        messageId: "m",
        contextId: "c",
        taskId: task.id,
        role: "ROLE_USER",
        referenceTaskIds: ["r"],
        metadata: { my_key: 1, absent: null },
        parts: [
          { text: "go", mediaType: "text/plain" },
          { raw: "+/8=" },
          { data: { last_chunk: true } },
        ],
      },
    ]);
  });

  test("M1, M3, M4: an update has 1.0 names, a UTC time, and no kind or final", async () => {
    const { wire } = await start(hang);
    const { id, contextId } = await wire.start();
    await wire.cancel(id);

    const [working, cancelled] = await (await wire.replay(id, 1)).all();
    const timestamp = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/);
    const status = { state: "TASK_STATE_WORKING", timestamp };
    expect(working).toEqual({
      statusUpdate: { taskId: id, contextId, status, metadata: { generation: 2 } },
    });
    expect(cancelled.statusUpdate.status.state).toBe("TASK_STATE_CANCELED");
  });

  test("L4: a 1.0 method needs version 1.0, whatever its patch, and none means 0.3", async () => {
    const { wire } = await start(echo);
    const asking = (version) => wire.with({ "a2a-version": version });
    for (const version of ["", "0.3", "1.1", "2.0", "1.01", "latest"]) {
      const error = await refusal(asking(version).send("go"));
      expect(error.reason).toBe("VERSION_NOT_SUPPORTED");
      expect(error.message).toContain(version || "0.3");
      expect(error.message).toContain("A2A-Version: 1.0");
    }
    for (const version of ["1.0", "1.0.0", "1.0.7"]) {
      expect((await asking(version).list()).totalSize).toBe(0);
    }
  });

  test("a part of a type that the agent does not list is refused", async () => {
    const { wire } = await start({ run: echo, defaultInputModes: ["text/plain", "image/*"] });
    const send = (mediaType) => wire.send([{ text: "go" }, { raw: "AA==", mediaType }]);
    expect(await refusal(send("application/pdf"))).toMatchObject({
      reason: "CONTENT_TYPE_NOT_SUPPORTED",
      field: "message.parts[1].mediaType",
    });
    for (const type of ["Text/Plain; charset=utf-8", "image/png", undefined]) await send(type);
    expect((await wire.list()).totalSize).toBe(3);
  });
});

test.each([
  ["GetTask", { id: "unknown" }, -32001, 404, "TASK_NOT_FOUND"],
  ["CancelTask", { id: "unknown" }, -32001, 404, "TASK_NOT_FOUND"],
  ["SubscribeToTask", { id: "unknown" }, -32001, 404, "TASK_NOT_FOUND"],
  ["CancelTask", "finished", -32002, 400, "TASK_NOT_CANCELABLE"],
  ["SubscribeToTask", "finished", -32004, 400, "UNSUPPORTED_OPERATION"],
  ["GetExtendedAgentCard", {}, -32004, 400, "UNSUPPORTED_OPERATION"],
  ["GetTask", { id: "a\0b" }, -32602, 400, "INVALID_PARAMS"],
])("%s of %j is %i or HTTP %i", async (method, given, code, status, reason) => {
  const { wire } = await startServer(echo);
  const params = given === "finished" ? { id: (await wire.send("go")).id } : given;
  const info = {
    "@type": "type.googleapis.com/google.rpc.ErrorInfo",
    domain: "a2a-protocol.org",
    reason,
  };

  const rpc = await refusal(wire.rpc(method, params));
  const rest = await refusal(new RestWire(wire.url).rpc(method, params));
  expect([rpc.status, rpc.code, rest.status, rest.code]).toEqual([200, code, status, status]);
  expect([rpc.data[0], rest.data[0]]).toMatchObject([info, info]);
});

describe("a JSON-RPC request", () => {
  const request = (fields) =>
    JSON.stringify({ jsonrpc: "2.0", id: 7, method: "GetTask", ...fields });

  test.each([
    ["no body", "", -32700, null],
    ["broken JSON", '{"jsonrpc":', -32700, null],
    ["a batch", `[${request()}]`, -32600, null],
    ["a bare value", "null", -32600, null],
    ["another jsonrpc", request({ jsonrpc: "1.0" }), -32600, 7],
    ["no method", request({ method: undefined }), -32600, 7],
    ["an object for an id", request({ id: {} }), -32600, null],
    ["an unknown method", request({ method: "message/send", id: 'a"\n' }), -32601, 'a"\n'],
    ["a method of every object", request({ method: "constructor", id: 0 }), -32601, 0],
    ["params by position", request({ params: ["t"] }), -32602, 7],
    ["no params", request(), -32602, 7],
  ])("with %s is refused", async (_, body, code, id) => {
    const { wire } = await startServer(echo);
    const response = await wire.http("POST", "", body);
    expect(await response.json()).toEqual({
      jsonrpc: "2.0",
      id,
      error: { code, message: expect.any(String), data: expect.any(Array) },
    });
  });

  test("has its id repeated in each event of its stream", async () => {
    const { wire } = await startServer(echo);
    const body = request({ method: "SendStreamingMessage", id: "a\nb", params: withMessage() });
    const text = await (await wire.http("POST", "", body)).text();
    const frames = text.match(/(?<=^data: ).*/gm).map((json) => JSON.parse(json));
    expect(frames).toEqual(
      Array(4).fill({ jsonrpc: "2.0", id: "a\nb", result: expect.anything() }),
    );
  });
});

describe("an HTTP+JSON request", () => {
  test.each([
    ["POST", "/message:send", '{"credential": hunter2}', 400, "PARSE_ERROR"],
    ["POST", "/message:send", "[]", 400, "INVALID_PARAMS"],
    ["POST", "/message:send", undefined, 400, "INVALID_PARAMS"],
    ["POST", "/message:shout", "{}", 404, "METHOD_NOT_FOUND"],
    ["PUT", "/tasks/t", "{}", 404, "METHOD_NOT_FOUND"],
    ["GET", "/tasks/%zz", undefined, 400, "INVALID_REQUEST"],
    ["GET", "/tasks?pageSize=1&pageSize=2", undefined, 400, "INVALID_PARAMS"],
  ])("%s %s with the body %s gets %i", async (verb, path, body, status, reason) => {
    const { wire } = await startServer(echo);
    const error = await refusal(resultOf(await wire.http(verb, path, body)));
    expect([error.status, error.reason]).toEqual([status, reason]);
    expect(error.message).not.toContain("hunter2");
  });

  test("L5: subscribes by GET or POST, and cancels, with no body", async () => {
    const { wire } = await startServer(hang);
    const { id } = await wire.start();
    const streams = [
      await wire.http("GET", `/tasks/${id}:subscribe`),
      await wire.http("POST", `/tasks/${id}:subscribe`),
      await fetch(`${wire.url}/tasks/${id}:subscribe?A2A-Version=1.0`),
    ];
    await resultOf(await wire.http("POST", `/tasks/${id}:cancel`));

    for (const stream of streams) {
      expect(await stream.text()).toMatch(new RegExp(`^id: 2\ndata: {"task":{"id":"${id}"`));
    }
  });

  test("acts on the task in its path, whatever its body or query names", async () => {
    const { wire } = await startServer(hang);
    const { id } = await wire.start();
    const response = await wire.http("POST", `/tasks/unknown:cancel?id=${id}`, { id });
    expect((await refusal(resultOf(response))).taskId).toBe("unknown");
  });

  test("is answered in A2A's media type if it uses it", async () => {
    const { wire } = await startServer(echo);
    for (const type of ["application/a2a+json", "application/json"]) {
      const caller = new RestWire(wire.url, { "content-type": `${type}; charset=UTF-8` });
      const response = await caller.call("SendMessage", withMessage());
      expect([response.status, response.headers.get("content-type")]).toEqual([
        200,
        `${type}; charset=utf-8`,
      ]);
    }
  });
});

describe("a request body", () => {
  const json = JSON.stringify({ message: userMessage("café") });

  test.each(["text/plain", "application/x-www-form-urlencoded", "", "nonsense"])(
    'of the type "%s" is refused, with the header to send',
    async (type) => {
      const { wire } = await startServer(echo);
      const response = await wire
        .with({ "content-type": type })
        .http("POST", "/message:send", json);
      const error = await refusal(resultOf(response));
      expect(error.reason).toBe("CONTENT_TYPE_NOT_SUPPORTED");
      expect(error.message).toContain("Content-Type: application/json");
    },
  );

  test("that is cut short stores nothing, and is no failure of the server's", async () => {
    const { wire, server, logs } = await startServer(echo);
    const head = "POST /message:send HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999";
    const socket = connect(server.port, "127.0.0.1");
    socket.write(`${head}\r\nExpect: 100-continue\r\nContent-Type: application/json\r\n\r\n`);
    await once(socket, "data");
    await once(socket.end(json), "close");

    expect((await wire.list()).totalSize).toBe(0);
    expect(logs).toEqual([]);
  });

  test("may begin with a byte order mark, but must be UTF-8", async () => {
    const { wire } = await startServer(echo);
    const post = async (body) => resultOf(await wire.raw("POST", "/message:send", [body]));
    expect(artifactText((await post(`\ufeff${json}\r\n`)).task)).toBe("café");
    expect((await refusal(post(Buffer.from(json, "latin1")))).message).toContain("not UTF-8");
  });
});
