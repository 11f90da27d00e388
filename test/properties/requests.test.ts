/** Spoilt requests, on every binding and both stores, get an answer that is not an internal error. */

import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { RPCS } from "../../src/client/grpc/codec.ts";
import { ROUTES } from "../../src/client/http/rest.ts";
import { paramsOf } from "../../src/client/legacy/methods.ts";
import { LEGACY_METHODS } from "../../src/protocol/legacy/version.ts";
import { STORES } from "../archive/scene.ts";
import { grpcCaller } from "../support/grpc.ts";
import { startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";
import {
  byteChange,
  fieldChange,
  mutatedBytes,
  mutatedJson,
  oddHeaders,
  runs,
} from "./mutation.ts";

/** No name is looked up and no post leaves the process, whatever a webhook's URL has become. */
const webhooks = {
  resolve: async () => ["93.184.216.34"],
  transport: async () => ({ status: 200 }),
};

const webhook = {
  id: "hook",
  url: "https://hooks.example/in",
  token: "token",
  authentication: { scheme: "Bearer", credentials: "secret" },
};

async function run(task) {
  const input = task.input.text === "ask" ? await task.ask("what", "What?") : task.input;
  return { data: [input.text, input.data] };
}

/** Valid requests, about a task that waits for an answer. */
function validRequests({ id, contextId }) {
  const metadata = { reason: "none" };
  const parts = [
    { text: "go", metadata },
    { data: { a: [1] } },
    { raw: "AAEC", filename: "a.bin", mediaType: "image/png" },
    { url: "https://files.example/a" },
  ];
  const send = (place) => ({
    message: userMessage(parts, { metadata, extensions: ["e"], referenceTaskIds: [id], ...place }),
    configuration: {
      historyLength: 2,
      acceptedOutputModes: ["text/plain"],
      taskPushNotificationConfig: webhook,
    },
    metadata,
  });
  const page = { pageSize: 2, pageToken: "" };
  const filter = { contextId, status: "TASK_STATE_COMPLETED", includeArtifacts: true };
  return [
    ["SendMessage", send({ contextId: "talk" })],
    ["SendMessage", send({ taskId: id })],
    ["SendStreamingMessage", send({})],
    ["SendStreamingMessage", send({ taskId: id, contextId })],
    ["GetTask", { id, historyLength: 1 }],
    ["ListTasks", { ...page, ...filter, statusTimestampAfter: "2026-03-01T10:00:00Z" }],
    ["CancelTask", { id, metadata }],
    ["SubscribeToTask", { id }],
    ["CreateTaskPushNotificationConfig", { taskId: id, ...webhook }],
    ["GetTaskPushNotificationConfig", { taskId: id, id: "hook" }],
    ["ListTaskPushNotificationConfigs", { taskId: id, ...page }],
    ["DeleteTaskPushNotificationConfig", { taskId: id, id: "hook" }],
    ["GetExtendedAgentCard", {}],
  ];
}

/** A subscription may rightly never end, so only its beginning is waited for. */
async function overHttp({ wire }, verb, path, json, { name, bytes, headers }, dialect) {
  const usual = { "content-type": "application/json", "a2a-version": dialect ? "" : "1.0" };
  const sending = request(wire.url + path, { method: verb, headers: { ...usual, ...headers } });
  // A refusal may come before all of the request has gone.
  sending.on("error", () => {}).end(json && mutatedBytes(Buffer.from(json), bytes));
  const [response] = await once(sending, "response");
  const isEndless = name === "SubscribeToTask" && /stream/.test(response.headers["content-type"]);
  const body = isEndless ? void response.destroy() : await text(response);
  expect(response.statusCode, body).toBeLessThan(500);
  return response.statusCode === 200 && !body?.includes('"error":');
}

const spelled = ({ name, params }, dialect) =>
  (dialect && paramsOf(name, params, dialect)) || params;

const jsonRpc = (dialect) => (running, spoilt) => {
  const method = (dialect && LEGACY_METHODS[spoilt.name]) || spoilt.name;
  const body = { jsonrpc: "2.0", id: 1, method, params: spelled(spoilt, dialect) };
  return overHttp(running, "POST", "", mutatedJson(body, spoilt.fields), spoilt, dialect);
};

const rest = (dialect) => (running, spoilt) => {
  const json = mutatedJson(spelled(spoilt, dialect), spoilt.fields);
  const fields = new URLSearchParams(
    Object.entries(Object(JSON.parse(json.replace(/\[{5000}\]{5000}/g, "[]"))))
      .slice(0, 20)
      .map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)])
      .map(([key, value]) => [key, value.slice(0, 600)]),
  );
  const [verb, route] = ROUTES[spoilt.name];
  const path = route.replace(/\{(\w+)\}/g, (_, key) => encodeURIComponent(fields.get(key)));
  const target = `${dialect ? "/v1" : ""}${path}${verb === "POST" ? "" : `?${fields}`}`;
  return overHttp(running, verb, target, verb === "POST" ? json : undefined, spoilt, dialect);
};

async function grpc({ caller }, { name, params, fields, bytes, headers }) {
  const encode = (changes) => RPCS[name].request.encode(mutatedJson(params, changes));
  // Not every value fits its protobuf field.
  const encoded = await Promise.resolve(fields)
    .then(encode)
    .catch(() => encode([]));
  const stream = caller.open(name, mutatedBytes(encoded, bytes), headers).resume();
  if (name === "SubscribeToTask") stream.on("metadata", () => stream.cancel());
  const { code, details } = await new Promise((end) => stream.on("status", end));
  expect(["2", "13", "14"], details).not.toContain(`${code}`);
  return code === 0;
}

const sometimes = (arbitrary) =>
  fc.noBias(fc.oneof({ arbitrary: fc.constant(undefined), weight: 4 }, { arbitrary, weight: 1 }));

const spoiling = fc.record({
  which: fc.noBias(fc.nat(999)),
  fields: fc.array(fieldChange, { maxLength: 2 }),
  bytes: sometimes(byteChange),
  headers: sometimes(oddHeaders),
});

describe.each(STORES)("on %s", (_, fresh) => {
  test.each([
    ["JSON-RPC", jsonRpc()],
    ["HTTP+JSON", rest()],
    ["gRPC", grpc],
    ["JSON-RPC of 0.3", jsonRpc("schema")],
    ["HTTP+JSON of 0.3", rest("proto")],
  ])("a spoilt request over %s is served or refused", { timeout: 600_000 }, async (_, send) => {
    const running = await startServer(run, { store: fresh(), grpcPort: 0, webhooks });
    const scene = { ...running, caller: grpcCaller(running.server) };
    const outcomes = new Set();
    let waiting;

    const holds = async ({ which, ...changes }) => {
      waiting ??= await running.wire.send("ask", {}, { taskPushNotificationConfig: webhook });
      const requests = validRequests(waiting);
      const [name, params] = requests[which % requests.length];
      if (params.message?.taskId || /Cancel|Delete/.test(name)) waiting = undefined;

      running.logs.length = 0;
      outcomes.add(await send(scene, { name, params, ...changes }));
      // Every internal error is logged, even one in a stream or after the reply.
      expect(running.logs.filter(({ level }) => level >= 50)).toEqual([]);
    };
    await fc.assert(fc.asyncProperty(spoiling, holds), { ...runs(60), timeout: 30_000 });
    expect(outcomes).toEqual(new Set([true, false]));
    expect({}.polluted).toBeUndefined();
  });
});
