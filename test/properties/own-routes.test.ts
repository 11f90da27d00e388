/** Spoilt requests to the routes that no A2A binding has: the operator API, credentials, cards and files. */

import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { expect, test } from "vitest";
import { STORES } from "../archive/scene.ts";
import { startServer } from "../support/server.ts";
import { fieldChange, mutatedJson, oddHeaders, runs } from "./mutation.ts";

const API = "/dashboard/api";
/** Some routes would refuse it in their body. */
const PATH_ID = /,"id":"[\w-]+"/;
const parts = [{ text: "go" }, { data: { a: [1] } }, { raw: "AAEC", filename: "a.bin" }];
const filter = { agent: "test", state: "failed", contextId: "c", caller: "anonymous", since: 1 };
const page = { ...filter, until: 9e12, id: "0", flag: "stuck", limit: 2, cursor: "9_a" };

/** A verb, a path, what the task is to be doing, and the fields of the path and the body or query. */
const ROUTES = [
  ["POST", "/tasks/{id}/credentials/{name}", "authorize", { name: "q", credential: "token" }],
  ["GET", "/agents/{name}/.well-known/agent-card.json", "", { name: "test", "A2A-Version": "1.0" }],
  ["GET", "/files/{file}", "file", {}],
  ["POST", `${API}/login`, "", { name: "Night shift" }],
  ["GET", `${API}/tasks`, "", page],
  ["GET", `${API}/counts`, "", filter],
  ["GET", `${API}/inbox`, "", page],
  ["GET", `${API}/overview`, "", { since: 1, until: 9e12, buckets: 3 }],
  ["GET", `${API}/tasks/{id}`, "file", { artifacts: true }],
  ["GET", `${API}/tasks/{id}/events`, "file", { after: 1 }],
  ["GET", `${API}/tasks/{id}/tree`, "file", {}],
  ["GET", `${API}/tasks/{id}/export`, "file", {}],
  [
    "POST",
    `${API}/agents/{name}/messages`,
    "",
    { name: "test", parts, contextId: "c", messageId: "m", metadata: { a: 1 } },
  ],
  ["POST", `${API}/tasks/{id}/answer`, "ask", { question: "q", parts }],
  ["POST", `${API}/tasks/{id}/credential`, "authorize", { question: "q", credential: "token" }],
  ["POST", `${API}/tasks/{id}/cancel`, "ask", { reason: "No" }],
  ["POST", `${API}/tasks/{id}/retry`, "fail", { rerun: ["first"], reuseRest: true }],
  ["POST", `${API}/tasks/{id}/redrive`, "file", { webhookId: "hook" }],
];

async function run(task) {
  const kind = task.input.text;
  await task.step("first", () => 1);
  if (kind === "ask" || kind === "authorize") await task[kind]("q", "Well?");
  if (kind === "fail") task.fail("As asked");
  return new Uint8Array(100);
}

/** The fields that only a live server can give. */
async function fieldsFrom({ wire, server }, path, kind) {
  if (path.endsWith("login")) return { token: server.operatorToken };
  if (!kind) return {};
  const { id, artifacts } = await wire.send(kind);
  if (!path.startsWith("/files")) return { id };
  const { pathname, searchParams } = new URL(artifacts[0].parts[0].url);
  return { file: pathname.split("/").at(-1), ...Object.fromEntries(searchParams) };
}

async function statusOf(running, [method, route, kind, fields], { changes = [], headers }) {
  const json = mutatedJson({ ...fields, ...(await fieldsFrom(running, route, kind)) }, changes);
  const query = new URLSearchParams(
    Object.entries(Object(JSON.parse(json.replace(/\[{5000}\]{5000}/g, "[]"))))
      .slice(0, 20)
      .map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)])
      .map(([key, value]) => [key, value.slice(0, 600)]),
  );
  const path = route.replace(/\{(\w+)\}/g, (_, key) => encodeURIComponent(query.get(key)));
  const { url, operatorToken } = running.server;
  const usual = { "content-type": "application/json", authorization: `Bearer ${operatorToken}` };
  const sending = request(url + path + (method === "GET" ? `?${query}` : ""), {
    method,
    headers: { ...usual, ...headers },
  });
  // A refusal may come before all of the request has gone.
  sending.on("error", () => {}).end(method === "POST" ? json.replace(PATH_ID, "") : undefined);
  const [response] = await once(sending, "response");
  const body = await text(response);
  expect(response.statusCode, body).toBeLessThan(500);
  return response.statusCode;
}

const spoiling = fc.record({
  route: fc.noBias(fc.constantFrom(...ROUTES)),
  changes: fc.array(fieldChange, { minLength: 1, maxLength: 2 }),
  headers: fc.noBias(
    fc.oneof({ arbitrary: fc.constant({}), weight: 4 }, { arbitrary: oddHeaders, weight: 1 }),
  ),
});

test.each(STORES)("on %s, each is served or refused", { timeout: 600_000 }, async (_, fresh) => {
  const running = await startServer(run, { store: fresh(), files: { inlineBytes: 10 } });
  // Otherwise a route that has moved would be refused every time, and pass.
  for (const route of ROUTES) expect(await statusOf(running, route, {}), route[1]).toBe(200);

  const holds = async ({ route, ...spoilt }) => {
    running.logs.length = 0;
    await statusOf(running, route, spoilt);
    expect(running.logs.filter(({ level }) => level >= 50)).toEqual([]);
  };
  await fc.assert(fc.asyncProperty(spoiling, holds), { ...runs(100), timeout: 30_000 });
  expect({}.polluted).toBeUndefined();
});
