import { expect, test } from "vitest";
import { as, authenticate, echo } from "../server/scene.ts";
import { startServer } from "../support/server.ts";
import { refusal } from "../support/wire.ts";

const APP = "https://app.example.com";
const ALLOW = "access-control-allow-origin";

function start(run = echo) {
  const cors = ["HTTPS://App.Example.com:443/"];
  return startServer(run, { authenticate, cors, signCards: true, files: { inlineBytes: 10 } });
}

function preflight(url, origin = APP, method = "POST") {
  const headers = {
    origin,
    "access-control-request-method": method,
    "access-control-request-headers": "a2a-version,x-user",
  };
  return fetch(url, { method: "OPTIONS", headers });
}

test("a named origin's preflight needs no credentials, and allows no cookies", async () => {
  const { wire } = await start();
  const { status, headers } = await preflight(
    `${wire.url}/tasks/t/pushNotificationConfigs/c`,
    APP,
    "DELETE",
  );
  expect([status, headers.get(ALLOW)]).toEqual([204, APP]);
  expect(headers.get("access-control-allow-methods")).toContain("DELETE");
  expect(headers.get("access-control-allow-headers")).toBe("a2a-version,x-user");
  expect(headers.has("access-control-allow-credentials")).toBe(false);
});

test("a named origin can read cards, keys, replies, refusals, streams and files", async () => {
  const { wire, server } = await start(() => Buffer.alloc(100));
  const page = wire.with({ origin: APP });
  const ann = as(page, "ann");
  const get = (url) => fetch(url, { headers: { origin: APP } });
  const responses = [
    await get(`${server.url}/.well-known/agent-card.json`),
    await get(`${server.url}/.well-known/card-keys.json`),
    await ann.call("ListTasks", {}),
    await page.call("ListTasks", {}),
    (await ann.sendStream()).response,
    await get((await ann.send("go")).artifacts[0].parts[0].url),
  ];

  expect(responses.map(({ status }) => status)).toEqual([200, 200, 200, 401, 200, 200]);
  for (const { headers } of responses) {
    expect(headers.get(ALLOW)).toBe(APP);
    expect(headers.get("vary")).toContain("Origin");
    expect(headers.get("access-control-expose-headers")).toMatch(
      /A2A-Extensions.*WWW-Authenticate/,
    );
  }
});

test("any other origin is refused", async () => {
  const { wire } = await start();
  for (const origin of ["http://app.example.com", `${APP}.evil.example`, "null"]) {
    expect((await preflight(wire.url, origin)).headers.has(ALLOW)).toBe(false);
    const { status, headers } = await refusal(as(wire, "ann").with({ origin }).send("go"));
    expect([status, headers.has(ALLOW)]).toEqual([403, false]);
  }
});

test("the dashboard and the metrics stay same-origin", async () => {
  const { server } = await start();
  const headers = { origin: APP, authorization: `Bearer ${server.operatorToken}` };
  for (const path of ["/dashboard/api/tasks", "/%64ashboard/api/tasks", "/metrics"]) {
    expect((await fetch(server.url + path, { headers })).headers.has(ALLOW), path).toBe(false);
  }
  const send = `${server.url}/dashboard/api/agents/test/messages`;
  expect((await preflight(send)).headers.has(ALLOW)).toBe(false);
  expect((await fetch(send, { method: "POST", headers })).status).toBe(403);
});
