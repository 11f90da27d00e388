import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { inspect } from "node:util";
import { serve } from "longhaul";
import { expect, test } from "vitest";
import { BINDINGS } from "../auth/bindings.ts";
import { bearer, startIssuer } from "../auth/issuer.ts";
import { startHook, startWithHook } from "../support/hook.ts";
import { listen } from "../support/listen.ts";
import { freePort } from "../support/ports.ts";
import { runCli, spawnServer } from "../support/process.ts";
import { freshPostgres, freshSqlite } from "../support/stores.ts";
import { tempDir } from "../support/temp.ts";
import { refusal } from "../support/wire.ts";
import { CONFIG, collectTraces, leaks, plant } from "./search.ts";

/** An agent that quotes the whole request in each refusal. Its path says how it refuses. */
async function startEchoingAgent() {
  const server = createServer(({ method, url: path, headers }, response) => {
    const name = path.split(/[/?]/)[1];
    const binding = { url: `${url}/${name}`, protocolBinding: "JSONRPC", protocolVersion: "1.0" };
    const said = `Refused ${path} with ${headers.authorization} ${headers["x-api-key"]}`;
    const message = { messageId: "1", role: "ROLE_AGENT", parts: [{ text: said }] };
    const task = { id: "1", contextId: "1", status: { state: "TASK_STATE_FAILED", message } };
    const answers = {
      card: [200, { name, description: name, version: "1", supportedInterfaces: [binding] }],
      headers: [200, { jsonrpc: "2.0", id: 1, error: { code: -32602, message: said } }],
      failing: [200, { jsonrpc: "2.0", id: 1, result: { task } }],
    };
    const asked = method === "GET" && name !== "url" ? "card" : name;
    const [status, body] = answers[asked] ?? [403, { error: { message: said } }];
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  const { url } = await listen(server);
  return url;
}

test.each([
  ["SQLite", freshSqlite],
  ["PostgreSQL", freshPostgres],
])("on %s, no secret is stored, logged, traced, shown or exported", async (kind, freshStore) => {
  const store = freshStore();
  const secrets = plant(
    "apiKey wrongKey session credential pasted hookToken hookPassword remoteToken remoteKey key operator",
  );
  const issuer = await startIssuer();
  secrets.jwt = await issuer.token();
  secrets.expiredJwt = await issuer.token({ exp: 1 });
  if (kind === "PostgreSQL") secrets.database = new URL(store).password;

  const places = { traces: "", replies: "", dashboard: "" };
  const hook = await startHook(({ headers }) => ({ status: 500, body: JSON.stringify(headers) }));
  const env = {
    PLANTED: JSON.stringify({ ...secrets, issuer: issuer.url, remote: await startEchoingAgent() }),
    LONGHAUL_SECRET: secrets.key,
    LONGHAUL_OPERATOR_TOKEN: secrets.operator,
    ...(await collectTraces(places)),
  };
  const grpcPort = await freePort();
  const flags = ["--config", CONFIG, "--store", store, "--grpc-port", `${grpcPort}`];
  const { url, wire, kill } = await spawnServer(flags, { env });

  const webhook = {
    id: "hook",
    url: hook.url,
    token: secrets.hookToken,
    authentication: { scheme: "Bearer", credentials: secrets.hookPassword },
  };
  const callers = [
    [{ "x-api-key": secrets.apiKey }, (as, id) => as.supply(id, "crm", secrets.credential)],
    [bearer(secrets.jwt), (as, taskId) => as.start(secrets.pasted, { taskId })],
  ];
  const tasks = await Promise.all(
    callers.map(async ([headers, authorize]) => {
      const caller = wire.with(headers);
      const { id } = await startWithHook(caller, webhook);
      await caller.until(id, "AUTH_REQUIRED");
      const reply = await authorize(caller, id);
      await caller.until(id, "FAILED");
      const log = await (await caller.replay(id)).all();
      places.replies += JSON.stringify([reply, log]);
      return { id, headers };
    }),
  );

  const strangers = [
    { "x-api-key": secrets.wrongKey },
    bearer(secrets.expiredJwt),
    { cookie: `session=${secrets.session}` },
  ].map((headers) => ({ id: tasks[0].id, headers }));
  for (const binding of Object.values(BINDINGS)) {
    const call = binding({ agents: [{ url }], grpcPort });
    for (const { id, headers } of [...tasks, ...strangers]) {
      for (const [method, params] of [
        ["GetTask", { id }],
        ["ListTasks", { includeArtifacts: true }],
        ["GetTaskPushNotificationConfig", { taskId: id, id: "hook" }],
        ["ListTaskPushNotificationConfigs", { taskId: id }],
      ]) {
        const reply = await call(headers, method, params);
        places.replies += reply.text + [...(reply.headers ?? [])].join();
      }
    }
  }

  const operate = async (path) => {
    const response = await fetch(url + path, { headers: bearer(secrets.operator) });
    expect([path, response.status]).toEqual([path, 200]);
    return response.text();
  };
  const api = (path) => operate(`/dashboard/api/${path}`);
  const trees = await Promise.all(tasks.map(({ id }) => api(`tasks/${id}/tree`)));
  const ids = new Set([...trees.join().matchAll(/"id":"([\da-f-]{36})"/g)].map(([, id]) => id));
  for (const path of ["session", "agents", "tasks", "counts", "inbox", "overview"])
    places.dashboard += await api(path);
  for (const id of ids) {
    for (const part of ["", "/events", "/tree", "/export"])
      places.dashboard += await api(`tasks/${id}${part}`);
  }
  places.metrics = await operate("/metrics");

  const { stdout, stderr } = await kill("SIGTERM");
  places.output = stdout + stderr;
  places.posts = hook.requests.map(({ body }) => body).join();
  const exported = await runCli(["export", "--store", store], { env });
  places.export = exported.stdout + exported.stderr;
  if (kind === "SQLite") {
    const folder = dirname(store.slice("sqlite:".length));
    places.files = readdirSync(folder)
      .map((name) => readFileSync(join(folder, name), "latin1"))
      .join();
  }

  // The search is worth something only if the secrets were used, and each place tells of the tasks.
  expect(ids.size).toBe(14);
  expect(hook.requests[0].headers.authorization).toContain(secrets.hookPassword);
  expect(places.dashboard).toContain("Refused /headers");
  expect(places.output).toContain("No session");
  for (const [place, found] of Object.entries(places))
    expect(found.includes(place === "metrics" ? "careless" : tasks[0].id), place).toBe(true);
  expect(leaks(secrets, places)).toEqual([]);
});

test("no secret is shown when a server cannot start", async () => {
  const { secret } = plant("secret");
  const nowhere = `127.0.0.1:${await freePort()}`;
  const mistakes = [
    { store: `postgres://ann:${secret}@${nowhere}/tasks` },
    { store: `postgres://ann@${nowhere}/tasks?password=${secret}` },
    { store: `postgress://ann:${secret}@${nowhere}/tasks` },
    { secret: [secret] },
    { operatorToken: { token: secret } },
    { authenticate: secret },
    { remotes: { crm: { url: `crm?key=${secret}`, credentials: [secret] } } },
    { signCards: [secret] },
  ];

  const outputs = {};
  for (const mistake of mistakes) {
    const error = await refusal(
      serve({ inspect: [], port: 0, store: "memory", secret, ...mistake }),
    );
    outputs[JSON.stringify(mistake)] = inspect(error, { depth: 10 });
  }

  const config = join(tempDir(), "longhaul.config.ts");
  writeFileSync(config, `export default { operatorToken: "${secret}" port: 0 };`);
  outputs.syntax = (await runCli(["serve", "--config", config])).stderr;
  expect(outputs.syntax).toContain("longhaul.config.ts");
  expect(leaks({ secret }, outputs)).toEqual([]);
});
