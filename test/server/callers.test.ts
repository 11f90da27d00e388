import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { Gate } from "../../src/server/http/gate.ts";
import { settingsFrom } from "../../src/server/options.ts";
import { startServer, testAgent } from "../support/server.ts";
import { artifactText, refusal, resultOf } from "../support/wire.ts";
import { as, askOnce, authenticate, echo, overEachBinding, state } from "./scene.ts";

const PUBLIC = { publicUrl: "https://agents.example.com" };
const RESET = { code: "ECONNRESET", statusCode: 400 };
const CARD = "/.well-known/agent-card.json";

overEachBinding((start) => {
  test("N5: another caller's task is in no list, and is not found in the very words of an unknown one", async () => {
    const { wire } = await start((task) => task.authorize("crm", "Sign in"), { authenticate });
    const [owner, other] = [as(wire, "owner"), as(wire, "other")];
    const task = await owner.send("go");
    const unknown = randomUUID();

    for (const attempt of [
      (id) => other.get(id),
      (id) => other.cancel(id),
      (id) => other.subscribe(id),
      (id) => other.replay(id),
      (id) => other.send("yes", { taskId: id, contextId: "wrong" }),
      (id) => other.supply(id, "crm", "token"),
    ]) {
      const [theirs, nobodys] = [await refusal(attempt(task.id)), await refusal(attempt(unknown))];
      expect(theirs.reason).toBe("TASK_NOT_FOUND");
      expect(theirs.message.replace(task.id, unknown)).toBe(nobodys.message);
    }
    for (const filter of [{}, { contextId: task.contextId }]) {
      expect(await other.list(filter)).toMatchObject({ tasks: [], totalSize: 0 });
    }
    expect((await owner.list()).tasks).toEqual([task]);
  });

  test("a caller who borrows another's contextId reads none of that conversation", async () => {
    const run = async (task) => JSON.stringify(await task.conversation("so far"));
    const { wire } = await start(run, { authenticate });
    const { contextId } = await as(wire, "owner").send("private");
    expect(artifactText(await as(wire, "owner").send("go", { contextId }))).toContain("private");
    expect(artifactText(await as(wire, "other").send("go", { contextId }))).not.toContain(
      "private",
    );
  });

  test("a request that authenticate does not know gets 401, but the card is public", async () => {
    const { wire } = await start(echo, { authenticate });
    for (const call of [() => wire.send("go"), () => wire.supply("t", "crm", "token")]) {
      expect(await refusal(call())).toMatchObject({ reason: "UNAUTHENTICATED", status: 401 });
    }
    expect((await wire.http("GET", CARD)).status).toBe(200);
  });

  test.each([
    ["throws", () => Promise.reject(Object.assign(new Error("ldap is down"), RESET))],
    ["gives an empty id, which anonymous tasks have", () => ({ id: "" })],
    ["gives true", () => true],
  ])("nobody gets in when authenticate %s", async (_, broken) => {
    const { wire, logs } = await start(echo, { authenticate: broken });
    expect(await refusal(wire.list())).toMatchObject({ message: "Internal error" });
    expect(logs.map((line) => line.msg)).toEqual(["a request failed"]);
  });

  test.each([
    ["a public URL", PUBLIC, {}],
    ["Forwarded", {}, { forwarded: "for=192.0.2.1" }],
    ["X-Forwarded-For", {}, { "x-forwarded-for": "192.0.2.1" }],
    ["X-Forwarded-Proto", {}, { "x-forwarded-proto": "https" }],
  ])("with %s, an anonymous caller has only the ids it was given", async (_, options, headers) => {
    const started = await start(askOnce, options);
    const wire = started.wire.at(started.server.url).with(headers);
    const { id, contextId } = await wire.send("go");

    for (const filter of [{}, { contextId }]) {
      expect(await wire.list(filter)).toMatchObject({ tasks: [], totalSize: 0 });
    }
    for (const chosen of ["default", randomUUID()]) {
      const error = await refusal(wire.send("go", { contextId: chosen }));
      expect(error).toMatchObject({ reason: "INVALID_PARAMS", field: "message.contextId" });
    }
    expect(state(await wire.send("red", { taskId: id }))).toBe("COMPLETED");

    const restarted = wire.at((await started.restart()).server.url);
    expect((await restarted.send("more", { contextId })).contextId).toBe(contextId);
  });

  test("on loopback, anonymous callers are one user, who may name contexts and list", async () => {
    const { wire } = await start(echo);
    await wire.send("go", { contextId: "default" });
    expect((await wire.list({ contextId: "default" })).totalSize).toBe(1);
  });

  test("a request from another origin is refused, and stores nothing", async () => {
    const { wire, server } = await start(echo);
    for (const origin of ["https://evil.example", "null", "http://127.0.0.1:1"]) {
      const error = await refusal(wire.with({ origin }).send("go"));
      expect(error).toMatchObject({ reason: "FORBIDDEN", status: 403 });
      expect(error.headers.has("access-control-allow-origin")).toBe(false);
    }
    expect((await wire.with({ origin: server.url }).list()).totalSize).toBe(0);
  });
});

describe("the Host header", () => {
  test.each([
    ["localhost:4100", {}, 200],
    ["LOCALHOST", {}, 200],
    ["[::1]:4100", {}, 200],
    ["evil.example:4100", {}, 403],
    ["127.0.0.1.evil.example", {}, 403],
    ["localhost@evil.example", {}, 403],
    ["192.0.2.1", {}, 403],
    ["agents.example.com", PUBLIC, 200],
    ["evil.example", PUBLIC, 403],
  ])("%s with the options %j gets %i", async (host, options, status) => {
    const { wire, server } = await startServer(echo, options);
    const caller = wire.at(server.url).with({ host });
    const list = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ListTasks" });
    const responses = [
      await caller.raw("GET", CARD),
      await caller.raw("GET", "/tasks"),
      await caller.raw("POST", "/", [list]),
    ];
    expect(responses.map((response) => response.status)).toEqual([status, status, status]);
  });

  test("that is refused is told of --public-url, and health probes need none", async () => {
    const { wire, server } = await startServer(echo);
    const caller = wire.at(server.url).with({ host: "agents.example.com" });
    const error = await refusal(resultOf(await caller.raw("GET", "/tasks")));
    expect(error.message).toContain("--public-url");
    expect(await (await caller.raw("GET", "/healthz")).json()).toEqual({ status: "alive" });
    expect(await (await caller.raw("GET", "/readyz")).json()).toEqual({ status: "ready" });
  });
});

// With a stub for the request, so that the test listens on nothing but loopback.
test.each(["0.0.0.0", "::", "192.0.2.1"])("a server that binds %s is exposed", async (host) => {
  const gate = new Gate(settingsFrom({ agents: [testAgent(echo)], host }));
  const request = (name) => ({ headers: { host: name } });

  expect(gate.isExposed(request("127.0.0.1"))).toBe(true);
  expect(() => gate.admit(request("192.0.2.1:4100"))).not.toThrow();
  expect(() => gate.admit(request("evil.example:4100"))).toThrow("Host");
});
