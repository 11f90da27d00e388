import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import Fastify from "fastify";
import { expect, test } from "vitest";
import { routePage } from "../../src/server/operator/page.ts";
import { localWebhooks, startHook, startWithHook } from "../support/hook.ts";
import { dumpStore, movableClock, startServer } from "../support/server.ts";
import { tempDir } from "../support/temp.ts";
import { asks, operated } from "./scene.ts";

const DAY = 24 * 60 * 60 * 1000;

const at = ({ url }, path, init) => fetch(`${url}/dashboard/api/${path}`, init);
const post = (server, path, body, headers = {}) =>
  at(server, path, {
    method: "POST",
    body: JSON.stringify(body),
    headers: { "content-type": "application/json", ...headers },
  });

async function logIn(server, name) {
  const response = await post(server, "login", { token: ` ${server.operatorToken}\n`, name });
  expect(response.headers.get("set-cookie")).toMatch(/; HttpOnly; SameSite=Strict$/);
  return response.headers.get("set-cookie").split(";")[0];
}

test("every path of the API, known or not, is 401 without the token", async () => {
  const { server, api } = await operated(asks);
  for (const path of [
    "",
    "tasks",
    "changes",
    "tasks/x/cancel",
    "no/such/path",
    "login/x",
    "/tasks/",
  ]) {
    for (const method of ["GET", "POST", "DELETE"]) {
      const response = await at(server, path, {
        method,
        headers: { authorization: "Bearer wrong" },
      });
      expect([method, path, response.status]).toEqual([method, path, 401]);
    }
  }
  expect((await post(server, "login", { token: "wrong" })).status).toBe(401);
  expect(await api.get("no/such/path")).toMatchObject({ status: 404 });
});

test("the token outlives a restart, and is in the link but not the log or the store", async () => {
  const first = await startServer(asks);
  const { operatorToken, loginUrl, url } = first.server;
  expect(loginUrl).toBe(`${url}/dashboard/#token=${operatorToken}`);
  await logIn(first.server);
  expect(JSON.stringify(first.logs) + (await dumpStore(first))).not.toContain(operatorToken);

  expect((await first.restart()).server.operatorToken).toBe(operatorToken);
  expect((await startServer(asks)).server.operatorToken).not.toBe(operatorToken);
  await expect(startServer(asks, { operatorToken: "short" })).rejects.toThrow("16 or more");
});

test("a session names its operator, and ends with time, tampering or a new token", async () => {
  const clock = movableClock();
  const { server, store } = await startServer(asks, { clock });
  const cookie = await logIn(server, "Équipe de nuit");
  const session = (on, value) => at(on, "session", { headers: { cookie: `a=b; ${value}` } });
  expect(await (await session(server, cookie)).json()).toMatchObject({
    operator: "Équipe de nuit",
  });
  expect((await session(server, cookie.replace("=", "=A"))).status).toBe(401);
  expect((await post(server, "logout", {}, { cookie })).headers.get("set-cookie")).toContain(
    "Max-Age=0",
  );

  clock.advance(8 * DAY);
  expect((await session(server, cookie)).status).toBe(401);
  await server.close();
  const next = await startServer(asks, { store, operatorToken: "a-token-of-our-own\n" });
  expect(next.server.operatorToken).toBe("a-token-of-our-own");
  expect((await session(next.server, cookie)).status).toBe(401);
});

test("a change from another origin is refused, though it has the cookie", async () => {
  const { server, wire } = await startServer(asks);
  const { id } = await wire.send("go");
  const cookie = await logIn(server);
  const cancel = (origin) => post(server, `tasks/${id}/cancel`, {}, { cookie, origin });

  expect((await cancel("http://127.0.0.1:1")).status).toBe(403);
  await wire.until(id, "INPUT_REQUIRED");
  expect((await cancel(server.url)).status).toBe(200);
});

test("metrics count stuck waits and outbox lag, and need the token once exposed", async () => {
  const clock = movableClock();
  const hook = await startHook(() => 500);
  const { server, wire } = await startServer(asks, {
    clock,
    ...localWebhooks({ retry: { for: "7d" } }),
  });
  const scrape = (headers) => fetch(`${server.url}/metrics`, { headers });
  const metrics = async () => {
    const lines = (await (await scrape()).text()).matchAll(/^longhaul_(\S+) (\S+)$/gm);
    return Object.fromEntries(Array.from(lines, ([, name, value]) => [name, Number(value)]));
  };

  await wire.until((await startWithHook(wire, hook)).id, "INPUT_REQUIRED");
  await wire.cancel((await wire.send("go")).id);
  await hook.asked(2);
  expect(await metrics()).toMatchObject({
    'task_states_total{agent="test",state="submitted"}': 2,
    'task_duration_seconds_count{agent="test",state="canceled"}': 1,
    'live_tasks{agent="test",state="input_required"}': 1,
    'stuck_waits{agent="test"}': 0,
    outbox_pending: 1,
    store_up: 1,
  });

  clock.advance(DAY);
  const later = await metrics();
  expect(later['stuck_waits{agent="test"}']).toBe(1);
  expect(later.outbox_lag_seconds).toBeGreaterThanOrEqual(DAY / 1000);

  const proxied = { "x-forwarded-for": "192.0.2.1" };
  expect((await scrape(proxied)).status).toBe(401);
  expect(
    (await scrape({ ...proxied, authorization: `Bearer ${server.operatorToken}` })).status,
  ).toBe(200);
});

test("the page needs no login, has a strict policy, and answers for every view", async () => {
  const folder = join(tempDir(), "page");
  const app = Fastify();
  routePage(app, pathToFileURL(`${folder}/`));
  expect((await app.inject("/dashboard/")).body).toContain("has not been built");

  mkdirSync(join(folder, "assets"), { recursive: true });
  writeFileSync(join(folder, "index.html"), "the page");
  writeFileSync(join(folder, "assets/main-1.js"), "its code");
  writeFileSync(join(folder, "../outside.js"), "not the page's");
  expect((await app.inject("/dashboard/tasks/1")).body).toBe("the page");
  expect((await app.inject("/dashboard/..%2Foutside.js")).body).toBe("the page");
  expect((await app.inject("/dashboard/assets/main-1.js")).headers["content-type"]).toContain(
    "javascript",
  );
  expect((await app.inject("/dashboard/assets/main-0.js")).statusCode).toBe(404);

  const { server } = await startServer(asks);
  const response = await fetch(`${server.url}/dashboard`);
  expect(response.url).toBe(`${server.url}/dashboard/`);
  expect(response.headers.get("content-security-policy")).toMatch(/^default-src 'self';/);
});
