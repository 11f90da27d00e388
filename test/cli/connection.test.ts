import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { listen } from "../support/listen.ts";
import { mockCard, snapshot, startMockAgent, taskOf } from "../support/mock-agent.ts";
import { freePort } from "../support/ports.ts";
import { caller, callerOf, fieldOf, jsonLines } from "./caller.ts";

const GET_TASK = { GetTask: (call) => call.result(taskOf("COMPLETED")) };
const serving = (status, body) =>
  listen(createServer((_, response) => response.writeHead(status).end(body)));

describe("-a", () => {
  test("takes an address as people type it", async () => {
    const { server } = await callerOf(["first", "second"].map((name) => ({ name, run() {} })));
    const { host, port } = new URL(server.url);
    const expected = {
      [host]: "first",
      [`:${port}`]: "first",
      [` "${server.url}/agents/second/" `]: "second",
      [`${port}/agents/second`]: "second",
      [`${server.url}/agents/second/.well-known/agent-card.json`]: "second",
    };
    for (const [typed, name] of Object.entries(expected)) {
      expect((await caller().json(["card", "get", "-a", typed])).name).toBe(name);
    }
  });

  test("takes a card's file, and calls the agent that it describes", async () => {
    const mock = await startMockAgent(GET_TASK);
    const interfaces = [{ ...mockCard(mock.url).supportedInterfaces[0], tenant: "t1" }];
    const card = mockCard(mock.url, { supportedInterfaces: interfaces, own: true });
    const user = caller("card.json", { "card.json": `\ufeff${JSON.stringify(card)}` });

    expect(await user.json("card get --validate")).toEqual(card);
    await user.json("task get t --bearer sesame");
    expect(mock.calls).toMatchObject([
      {
        params: { tenant: "t1" },
        headers: { authorization: "Bearer sesame", "a2a-version": "1.0" },
      },
    ]);
  });
});

test("Q5: card get shows a card with its defects, and --validate fails on them", async () => {
  const skills = [{ id: "s", name: "Sums", description: "Adds up", tags: null }];
  const user = caller((await startMockAgent({}, { skills })).url);
  const { code, stdout, stderr } = await user.run("card get");
  expect([code, fieldOf(stdout, "Name"), fieldOf(stdout, "Streaming")]).toEqual([0, "mock", "yes"]);
  expect(stdout).toContain("Skill:\n  Sums (s)\n  Adds up\n\n");
  expect(stderr).toContain("skills[0].tags is null");
  expect(await user.failure("card get --validate")).toMatchObject({
    exit: 1,
    code: "A2ACLI_ERR_CARD_INVALID",
  });
});

test("card get --extended asks only an agent that has one", async () => {
  const script = {
    GetExtendedAgentCard: (call) => call.result(mockCard("http://a", { name: "x" })),
  };
  const mock = await startMockAgent(script, { capabilities: { extendedAgentCard: true } });
  expect((await caller(mock.url).json("card get --extended")).name).toBe("x");
  const plain = await startMockAgent(script);
  expect((await caller(plain.url).failure("card get --extended")).exit).toBe(1);
  expect(plain.calls).toEqual([]);
});

describe("errors", () => {
  const answering = (answer) => async () => (await startMockAgent({ GetTask: answer })).url;

  test.each([
    ["A2ACLI_ERR_UNREACHABLE", 3, async () => `127.0.0.1:${await freePort()}`],
    ["A2ACLI_ERR_CARD_NOT_FOUND", 3, async () => (await serving(200, "<html>")).url],
    ["A2ACLI_ERR_CARD_NOT_FOUND", 3, async () => "./missing.json"],
    ["A2ACLI_ERR_CARD_INVALID", 1, async () => (await serving(200, '{"name":')).url],
    ["A2ACLI_ERR_CREDENTIALS_MISSING", 4, answering((call) => call.http(401))],
    ["InvalidAgentResponseError", 1, answering((call) => call.result("nonsense"))],
    ["A2ACLI_ERR_USAGE", 2, async () => "ftp://127.0.0.1"],
  ])("%s exits with %i, and has a hint (%#)", async (code, exit, address) => {
    const failure = await caller(await address()).failure("task get t");
    expect(failure).toMatchObject({ exit, code, hint: expect.any(String) });
  });

  test("--timeout bounds the wait for an agent that never answers", async () => {
    const { url } = await listen(createServer(() => {}));
    expect((await caller(url).failure("card get --timeout 200ms")).exit).toBe(5);
  });

  test.each([
    ["nonsense", "data: nonsense\n\n", "InvalidAgentResponseError"],
    ["an oversized event", `data: "${"x".repeat(5000)}"\n\n`, "LONGHAUL_ERR_RESPONSE_TOO_LARGE"],
  ])("%s in a stream is its last line", async (_, bytes, code) => {
    const mock = await startMockAgent({
      SendStreamingMessage: (call) => call.emit(snapshot("WORKING"), bytes),
    });
    const result = await caller(mock.url).run("send go -o json --stream --max-bytes 2000");
    expect(result.code).toBe(1);
    expect(jsonLines(result.stdout)).toMatchObject([{ task: { id: "t" } }, { error: { code } }]);
    expect(result.stdout).not.toMatch(/max\w+Bytes/);
  });

  test.each([
    ["task get", "task get --help"],
    ["task get t --timeout 30", "30s"],
    ["task get t --baerer=sesame", "'--baerer'"],
    ["task fetch t", "task --help"],
    ["task list --status done", "completed"],
    ["card get", "A2ACLI_AGENT_CARD"],
  ])("%s is a usage error, on standard error in text", async (args, words) => {
    const { code, stdout, stderr } = await caller().run(args);
    expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
    expect(stderr).toMatch(/^Error: .+\nCode: A2ACLI_ERR_USAGE\nHint: .+\n$/);
    expect(stderr).toContain(words);
    expect(stderr).not.toContain("sesame");
  });

  test("--a2a-version is signalled, and the agent's refusal is reported", async () => {
    const user = await callerOf(() => {});
    expect((await user.failure("send go --a2a-version 9.9")).code).toBe("VersionNotSupportedError");
  });
});

describe("credentials", () => {
  test.each([
    ["header", (call) => call.headers["the-key"], "sesame"],
    ["cookie", (call) => call.headers.cookie, "the-key=sesame"],
    ["query", (call) => call.response.req.url, "/?the-key=sesame"],
  ])(
    "an API key goes in the %s that the card names, and not in the log",
    async (location, of, sent) => {
      const securitySchemes = { key: { apiKeySecurityScheme: { location, name: "the-key" } } };
      const mock = await startMockAgent(GET_TASK, { securitySchemes });
      const { stderr } = await caller(mock.url).run("task get t --debug", {
        env: { A2ACLI_API_KEY: "sesame" },
      });
      expect(mock.calls.map(of)).toEqual([sent]);
      expect(stderr).toMatch(/> .*"GetTask".*< .*TASK_STATE_COMPLETED/s);
      expect(stderr).not.toContain("sesame");
    },
  );

  test("an API key in the query is masked whatever its name and spelling", async () => {
    const securitySchemes = { key: { apiKeySecurityScheme: { location: "query", name: "code" } } };
    const mock = await startMockAgent(GET_TASK, { securitySchemes });
    const { stderr } = await caller(mock.url).run("task get t --debug --api-key Secret==");
    expect(stderr).toContain("?code=[redacted]");
    expect(stderr).not.toContain("Secret");
  });

  test("that are rejected exit with 4, and are not repeated from the agent's error", async () => {
    const mock = await startMockAgent({
      GetTask: (call) => call.http(401, { message: `Bad ${call.headers.authorization}` }),
    });
    expect(await caller(mock.url).failure("task get t --bearer sesame")).toMatchObject({
      exit: 4,
      code: "A2ACLI_ERR_AUTH_FAILED",
      message: "Bad Bearer [redacted]",
    });
  });

  test("and service parameters go to another origin only when it is trusted", async () => {
    const mock = await startMockAgent(GET_TASK);
    const user = caller((await serving(200, JSON.stringify(mockCard(mock.url)))).url);
    const get = "task get t --bearer sesame --svc-param X-Trace:a:b";
    expect((await user.run(get)).stderr).toContain("--trust-origin");
    await user.json(`${get} --trust-origin ${mock.url}`);
    expect(mock.calls.map(({ headers }) => [headers.authorization, headers["x-trace"]])).toEqual([
      [undefined, undefined],
      ["Bearer sesame", "a:b"],
    ]);
  });

  test("a certificate is verified unless --insecure, which warns", async () => {
    const user = caller();
    const make = "req -x509 -newkey ed25519 -nodes -subj /CN=test -keyout key -out cert";
    execFileSync("openssl", make.split(" "), { cwd: user.home, stdio: "ignore" });
    const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(user.home, name)));
    const card = JSON.stringify(mockCard("https://127.0.0.1"));
    const { url } = await listen(
      createTlsServer({ key, cert }, (_, response) => response.end(card)),
    );

    const get = `card get -a ${url.replace("http", "https")} --bearer sesame`;
    expect((await user.failure(get)).exit).toBe(3);
    expect(await user.run(`${get} --insecure`)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("YOUR CREDENTIALS"),
    });
  });
});

describe("settings", () => {
  test("come from a flag, the environment, the local file and the global one, in that order", async () => {
    const names = ["TASK_ID", "CONTEXT_ID", "AGENT_CARD", "BEARER"].map((x) => `A2ACLI_${x}`);
    const file = (count, value) => names.slice(0, count).map((name) => `${name}="${value}"\r\n`);
    const user = caller(undefined, { ".env": `\ufeff${file(3, "local").join("")}` });
    const global = join(user.home, ".config/a2a-cli/.env");
    mkdirSync(join(global, ".."), { recursive: true });
    writeFileSync(global, `${file(2, "global").join("")}A2ACLI_BEARER=sesame`);

    const env = { A2ACLI_TASK_ID: "env", A2ACLI_CONTEXT_ID: "env" };
    const shown = await user.json("config show --task-id flag", { env });
    expect(names.map((name) => shown[name])).toEqual([
      { value: "flag", source: "flag" },
      { value: "env", source: "environment" },
      { value: "local", source: join(user.home, ".env") },
      { value: "[redacted]", source: global },
    ]);
  });

  test("a file in another encoding is refused only if it was asked for", async () => {
    const latin1 = Buffer.from("# café\nA2ACLI_TASK_ID=t\n", "latin1");
    const user = caller(undefined, { ".env": latin1 });
    expect((await user.json("config show")).A2ACLI_TASK_ID.value).toBe("t");
    expect((await user.failure("config show --config .env")).message).toContain("not UTF-8");
  });

  test("a file's credentials go only to the agent that it names, and it cannot set --stream", async () => {
    const [own, other] = [await startMockAgent(GET_TASK), await startMockAgent(GET_TASK)];
    const lines = [`AGENT_CARD=${own.url}`, "BEARER=sesame", "OUTPUT=json", "STREAM=true"];
    const user = caller(undefined, { "own.env": lines.map((x) => `A2ACLI_${x}\n`).join("") });

    expect((await user.run("task get t --config own.env")).stdout).toMatch(/^{\n/);
    await user.run(`task get t --config own.env -a ${other.url}`);
    const sent = [own, other].map(({ calls }) => calls[0].headers.authorization);
    expect(sent).toEqual(["Bearer sesame", undefined]);
  });
});

test("help and the version exit with 0, and a missing command with 2", async () => {
  const user = caller();
  expect((await user.run("help send")).stdout).toContain("(default: 2s)");
  expect(await user.run("-v")).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\d+\./) });
  expect(await user.run("task")).toMatchObject({ code: 2, stdout: "" });
});

test("client commands load no server code", async () => {
  const files = {
    "register.mjs":
      'import { register } from "node:module"; register("./spy.mjs", import.meta.url);',
    "spy.mjs": `import { appendFileSync } from "node:fs";
      export function load(url, context, next) {
        appendFileSync("loaded", url + "\\n");
        return next(url, context);
      }`,
  };
  const user = await callerOf(() => "done", { files });
  const env = { NODE_OPTIONS: "--import ./register.mjs" };
  const { task } = await user.json("send go", { env });
  for (const command of [`task download ${task.id}`, "card get", "config show"]) {
    await user.json(command, { env });
  }

  const loaded = readFileSync(join(user.home, "loaded"), "utf8");
  const found = (pattern) => [...new Set(loaded.match(pattern))].sort();
  const ours = /(?<=^(?!.*node_modules).*\/dist\/)[\w.-]+/gm;
  expect(found(ours)).toEqual(["cli", "client", "protocol"]);
  expect(found(/(?<=node_modules\/)[\w@.-]+/g)).toEqual([
    "commander",
    "dotenv",
    "eventsource-parser",
    "leven",
    "ms",
    "zod",
  ]);
});
