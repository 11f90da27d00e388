import { randomUUID } from "node:crypto";
import { apiKeys, jwt } from "longhaul";
import { describe, expect, test } from "vitest";
import { startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";
import { BINDINGS, credentialsEndpoint } from "./bindings.ts";
import { bearer, newKey, startIssuer } from "./issuer.ts";

const PRIVATE = "the plans of the owner";
const KEY = "a key of somebody also called ann";
// Nothing listens there, and no event follows a configuration until its task is cancelled.
const HOOK = { id: "hook", url: "http://127.0.0.1:9/hook" };

const answer = (taskId, configuration) => ({
  message: userMessage("yes", { taskId }),
  configuration: { returnImmediately: true, ...configuration },
});

/** What can be asked about one task, in an order in which its owner could do it all. */
const ON_A_TASK = [
  ["GetTask", (id) => ({ id })],
  ["SubscribeToTask", (id) => ({ id })],
  ["CreateTaskPushNotificationConfig", (taskId) => ({ taskId, ...HOOK, token: "changed" })],
  ["GetTaskPushNotificationConfig", (taskId) => ({ taskId, id: HOOK.id })],
  ["ListTaskPushNotificationConfigs", (taskId) => ({ taskId })],
  ["SendMessage", (id) => answer(id, { taskPushNotificationConfig: HOOK })],
  ["DeleteTaskPushNotificationConfig", (taskId) => ({ taskId, id: HOOK.id })],
  ["SendMessage", answer],
  ["SendStreamingMessage", answer],
  ["CancelTask", (id) => ({ id })],
];

const ON_NO_TASK = [
  ["SendMessage", () => ({ message: userMessage("new") })],
  ["SendStreamingMessage", () => ({ message: userMessage("new") })],
  ["ListTasks", () => ({})],
  ["GetExtendedAgentCard", () => ({})],
];

async function run(task) {
  if (task.input.text === "recall") return JSON.stringify(await task.conversation("so far"));
  if (task.input.text === "sign in") return void (await task.authorize("crm", "Sign in"));
  await task.artifact("file", Buffer.from(task.input.text.repeat(100)));
  for (let round = 0; ; round++) await task.ask(`go on ${round}`, "Go on?");
}

/** Ann of Acme has a task that waits for her, with a stored file and a webhook. */
async function scene(text = PRIVATE) {
  const [issuer, rival] = await Promise.all([startIssuer(), startIssuer()]);
  const { server, wire } = await startServer(run, {
    grpcPort: 0,
    authenticate: [
      jwt({ ...issuer.options, tenantClaim: "org", scopes: ["tasks"] }),
      jwt({ ...rival.options, tenantClaim: "org", name: "rival" }),
      apiKeys({
        keys: [
          { id: "ann", tenant: "acme", key: KEY },
          { id: "ann", key: `${KEY}, in no tenant` },
        ],
      }),
    ],
    extendedCard: () => ({}),
    files: { inlineBytes: 100 },
    webhooks: { allow: ["127.0.0.1"] },
  });
  const token = async (claims, key) =>
    bearer(await issuer.token({ org: "acme", scope: "tasks", ...claims }, key));

  const headers = await token();
  const owner = wire.with(headers);
  const opening = { messageId: randomUUID(), contextId: "shared" };
  const task = await owner.send(text, opening);
  await owner.rpc("CreateTaskPushNotificationConfig", { taskId: task.id, ...HOOK });
  const stateOfThings = () =>
    Promise.all([owner.list(), owner.rpc("ListTaskPushNotificationConfigs", { taskId: task.id })]);

  const others = {
    "another caller": await token({ sub: "bob" }),
    "the same id in another tenant": await token({ org: "globex" }),
    "the same id from another issuer": bearer(await rival.token({ org: "acme" })),
    "the same id under another scheme": { "x-api-key": KEY },
  };
  const refused = [
    ["no credentials", {}, 401],
    ["an unknown key", { "x-api-key": "guess" }, 401],
    ["an expired token", await token({ exp: 1 }), 401],
    ["a wrongly signed token", await token({}, await newKey("ES256", issuer.keys[0].kid)), 401],
    ["a token without the scope", await token({ scope: "mail" }), 403],
  ];
  return { server, wire, headers, owner, opening, task, stateOfThings, others, refused };
}

/** Tries it on the task and on one that does not exist, which must not be told apart. */
async function expectRefusal(call, headers, [method, params], id, refusal, who) {
  const unknown = randomUUID();
  const real = await call(headers, method, params(id));
  const unreal = await call(headers, method, params(unknown));
  expect(real.refusal, `${method} by ${who}: ${real.text}`).toBe(refusal);
  expect(real.text.replaceAll(id, unknown)).toBe(unreal.text);
  if (real.headers && refusal !== "not found")
    expect(real.headers.get("www-authenticate")).toContain("Bearer");
}

describe.each(Object.keys(BINDINGS))("over %s", (name) => {
  const has = ([method]) => method !== "ListTasks" || name !== "0.3 JSON-RPC";

  test("H2, N5: every operation finds nothing of another's task, and all work for its owner", async () => {
    const { server, headers, owner, opening, task, stateOfThings, others, refused } = await scene();
    const call = BINDINGS[name](server);
    const before = await stateOfThings();

    for (const [who, credentials, status] of refused) {
      for (const operation of [...ON_A_TASK, ...ON_NO_TASK].filter(has))
        await expectRefusal(call, credentials, operation, task.id, status, who);
    }

    for (const [who, credentials] of Object.entries(others)) {
      for (const operation of ON_A_TASK)
        await expectRefusal(call, credentials, operation, task.id, "not found", who);

      const inContext = userMessage("recall", { contextId: task.contextId });
      for (const [method, params] of [
        ["ListTasks", {}],
        ["ListTasks", { contextId: task.contextId }],
        ["SendMessage", { message: inContext }],
      ].filter(has)) {
        const { refusal, text } = await call(credentials, method, params);
        expect(refusal, text).toBeUndefined();
        for (const secret of [task.id, PRIVATE]) expect(text).not.toContain(secret);
      }

      const twin = await call(credentials, "SendMessage", {
        message: userMessage(PRIVATE, opening),
      });
      expect(twin.refusal, twin.text).toBeUndefined();
      expect(twin.text).not.toContain(task.id);
    }
    expect(await stateOfThings()).toEqual(before);

    // So none of those refusals was for a request that this test spells wrongly.
    const repeat = await call(headers, "SendMessage", { message: userMessage(PRIVATE, opening) });
    expect(repeat.text).toContain(task.id);
    for (const [method, params] of [...ON_NO_TASK, ...ON_A_TASK].filter(has)) {
      await owner.until(task.id, "INPUT_REQUIRED");
      const { refusal, text } = await call(headers, method, params(task.id));
      expect(refusal, `${method}: ${text}`).toBeUndefined();
      if (method === "ListTasks") expect(text).toContain(task.id);
    }
  });

  if (name.startsWith("0.3")) return;

  test("naming a tenant in a request leads to nobody else's tasks", async () => {
    const { server, headers, task, others } = await scene();
    const call = BINDINGS[name](server);
    const naming = (tenant) => (credentials, method, params) =>
      call(credentials, method, { ...params, tenant });
    const unbound = { "x-api-key": `${KEY}, in no tenant` };

    const sent = await naming("acme")(unbound, "SendMessage", { message: userMessage("mine") });
    const [, own] = /"task":\{"id":"([^"]+)"/.exec(sent.text);
    for (const operation of ON_A_TASK) {
      const [method, params] = operation;
      const outsider = others["the same id in another tenant"];
      expect((await naming("acme")(outsider, method, params(task.id))).refusal).toBe(403);
      await expectRefusal(naming("acme"), unbound, operation, task.id, "not found", "no tenant");
      await expectRefusal(naming("other"), unbound, operation, own, "not found", "another name");
      await expectRefusal(call, unbound, operation, own, "not found", "no name");
      await expectRefusal(call, { "x-api-key": KEY }, operation, own, "not found", "the real acme");
    }
    expect((await naming("acme")(headers, "GetTask", { id: task.id })).text).toContain(PRIVATE);
    expect((await naming("acme")(unbound, "ListTasks", {})).text).toContain(own);
    expect((await call(unbound, "ListTasks", {})).text).not.toContain(own);
  });
});

test("N5: only a task's own caller can supply its credential", async () => {
  const { server, headers, owner, task, others, refused } = await scene("sign in");
  const call = credentialsEndpoint(server);
  const supply = ["credentials", (id) => ({ id })];

  for (const [who, credentials, status] of refused)
    await expectRefusal(call, credentials, supply, task.id, status, who);
  for (const [who, credentials] of Object.entries(others))
    await expectRefusal(call, credentials, supply, task.id, "not found", who);
  expect(await owner.get(task.id)).toEqual(task);

  expect((await call(headers, "", { id: task.id, tenant: "acme" })).refusal).toBeUndefined();
  await owner.until(task.id, "COMPLETED");
});

test("N5: a file opens only by the link in its own task, whatever credentials are shown", async () => {
  const { wire, task, others } = await scene();
  const link = new URL(task.artifacts[0].parts[0].url);
  expect(await (await fetch(link)).text()).toContain(PRIVATE);

  for (const headers of Object.values(others)) {
    const other = wire.with(headers);
    const own = new URL((await other.send(PRIVATE)).artifacts[0].parts[0].url);
    expect(own.pathname).not.toBe(link.pathname);
    for (const query of ["", own.search]) {
      expect((await fetch(link.origin + link.pathname + query, { headers })).status).toBe(403);
    }

    const reference = `longhaul-file:${link.pathname.split("/").at(-1)}.${"0".repeat(32)}`;
    const { history } = await other.send([{ text: "recall" }, { url: reference }]);
    expect(history[0].parts[1].url).toBe(reference);
  }
});
