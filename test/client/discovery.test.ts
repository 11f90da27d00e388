import { createServer } from "node:http";
import { connect, discover } from "longhaul/client";
import { describe, expect, test } from "vitest";
import { startHook } from "../support/hook.ts";
import { listen } from "../support/listen.ts";
import { mockCard, snapshot, startMockAgent, taskOf } from "../support/mock-agent.ts";
import { freePort } from "../support/ports.ts";
import { failure, QUICK } from "../support/reader.ts";
import { startServer } from "../support/server.ts";

const CARD = "/.well-known/agent-card.json";
const HOME = "https://agent.test";
const offer = (url, fields) => ({
  url,
  protocolBinding: "JSONRPC",
  protocolVersion: "1.0",
  ...fields,
});

/** A `fetch` that opens no socket. `pages` has the JSON, or a function to a Response, by URL. */
function stub(pages) {
  const requests = [];
  const fetch = async (url, init) => {
    requests.push({ url, method: init.method, headers: Object.fromEntries(init.headers) });
    const page = pages[url] ?? (() => new Response("Not Found", { status: 404 }));
    return typeof page === "function" ? page(init) : Response.json(page);
  };
  return { fetch, requests };
}

const redirect = (status, location) => () => new Response(null, { status, headers: { location } });
const rpcTask = { jsonrpc: "2.0", id: 1, result: taskOf("WORKING") };

describe("addresses", () => {
  test("a bare port is refused, and not read as an IPv4 address", async () => {
    expect(await failure(connect("4100", { fetch: stub({}).fetch }))).toMatchObject({
      code: "INVALID_ADDRESS",
      hint: expect.stringContaining("localhost:4100"),
    });
  });

  test("an interfaceUrl with a login is refused at once, without being shown", async () => {
    const { fetch, requests } = stub({});
    const interfaceUrl = "https://me:hunter2@agent.test";
    const error = await failure(connect(HOME, { fetch, interfaceUrl }));
    expect([error.code, requests]).toEqual(["INVALID_OPTION", []]);
    expect(error.message + error.hint).not.toContain("hunter2");
  });

  test("an agent is found by its address however that is typed", async () => {
    const { server } = await startServer([
      { name: "first", run() {} },
      { name: "second", run() {} },
    ]);
    const base = `${server.url}/agents/second`;
    const bare = base.replace("http://", "");
    const typed = [
      base,
      `${base}/`,
      ` ${base}\n`,
      `"${base}"`,
      `<${base}>`,
      bare,
      `HTTP://${bare}#top`,
      base + CARD,
      new URL(base),
    ];

    for (const address of typed) expect((await connect(address)).card.name).toBe("second");
    expect((await connect(server.url)).cardDefects).toEqual([]);
    expect((await failure(connect(`${server.url}/agents/secnod`))).code).toBe("CARD_NOT_FOUND");
  });

  test("with no scheme, a remote host is called over TLS; an endpoint leads to its site's card", async () => {
    const { fetch } = stub({ [HOME + CARD]: mockCard(`${HOME}/rpc`) });
    expect((await connect("agent.test/rpc", { fetch })).endpoint.url).toBe(`${HOME}/rpc`);
  });

  test.each([
    "",
    "two words",
    "ftp://agent.test",
    "http:/agent.test",
    "http//agent.test",
    "./card.json",
    "http://",
  ])("%j is refused as an address", async (address) => {
    expect((await failure(connect(address, { fetch: stub({}).fetch }))).code).toBe(
      "INVALID_ADDRESS",
    );
  });

  test("a misspelt option is refused", async () => {
    const error = await failure(connect(HOME, { fetch: stub({}).fetch, credentails: "x" }));
    expect(error).toMatchObject({
      code: "INVALID_OPTION",
      hint: expect.stringContaining("credentails"),
    });
  });

  test("an agent that is not running is unreachable", async () => {
    const error = await failure(connect(`127.0.0.1:${await freePort()}`, QUICK));
    expect(error).toMatchObject({ code: "UNREACHABLE", hint: expect.stringContaining("running") });
  });

  test("https to a server of plain HTTP is diagnosed", async () => {
    const { url } = await startMockAgent({});
    expect((await failure(connect(url.replace("http", "https")))).code).toBe(
      "UNTRUSTED_CERTIFICATE",
    );
    const { message } = await failure(connect(url.replace("http:", "https:"), QUICK));
    expect(message).not.toContain("SSL routines");
  });

  test.each([
    ["<!doctype html><h1>Welcome</h1>", "is a web page"],
    ['{"name":"a package","version":"1.0.0"}', "is JSON, but not a card"],
    ["OK", "is not JSON"],
  ])("a site that answers %s everywhere has no card", async (body, diagnosis) => {
    const { url } = await listen(createServer((_, response) => response.end(body)));
    expect(await failure(connect(url))).toMatchObject({
      code: "CARD_NOT_FOUND",
      message: expect.stringContaining(diagnosis),
    });
  });
});

describe("cards", () => {
  test("L1: a card at the old path is found, with a warning", async () => {
    const { fetch } = stub({ [`${HOME}/.well-known/agent.json`]: mockCard(HOME) });
    expect((await connect(HOME, { fetch })).warnings).toEqual([
      expect.stringContaining("agent.json"),
    ]);
  });

  test.each(["0.0.0.0", "[::]", "localhost", "127.0.0.1"])(
    "L2: a remote card that says %s is diagnosed",
    async (host) => {
      const { fetch, requests } = stub({
        [HOME + CARD]: mockCard(`http://${host}:9999/rpc`),
        [`${HOME}/rpc`]: rpcTask,
      });
      const error = await failure(connect(HOME, { fetch, credentials: "secret" }));
      expect(error).toMatchObject({
        code: "MISADDRESSED_INTERFACE",
        hint: expect.stringContaining(`${HOME}/rpc`),
      });

      const agent = await connect(HOME, { fetch, interfaceUrl: `${HOME}/rpc` });
      expect((await agent.getTask("t")).id).toBe("t");
      expect(requests.filter(({ url }) => !url.startsWith(HOME))).toEqual([]);
    },
  );

  test("L3: the first usable interface is taken, and each call has its tenant and version", async () => {
    const mock = await startMockAgent(
      {
        SendStreamingMessage: (call) => call.emit(snapshot("WORKING")).end(),
        SubscribeToTask: (call) => call.emit(snapshot("COMPLETED")),
      },
      (url) => ({
        supportedInterfaces: [
          offer("127.0.0.1:50051", { protocolBinding: "WEBSOCKET" }),
          offer(url, { protocolVersion: "0.3" }),
          offer(url, { tenant: "t1", protocolVersion: "1.0.0" }),
        ],
      }),
    );
    await (await (await connect(mock.url, QUICK)).send("go")).result();
    expect(mock.calls).toMatchObject(
      Array(2).fill({ params: { tenant: "t1" }, headers: { "a2a-version": "1.0" } }),
    );
  });

  test("L3: a card with only a top-level url is known for an old one", async () => {
    const { fetch } = stub({
      [HOME + CARD]: mockCard(HOME, { supportedInterfaces: undefined, url: HOME }),
    });
    expect(await discover(HOME, { fetch })).toMatchObject({ isLegacy: true, defects: [] });
    expect(await connect(HOME, { fetch })).toMatchObject({
      endpoint: { protocolBinding: "JSONRPC", protocolVersion: "0.3" },
      warnings: [expect.stringContaining("called in A2A 0.3")],
    });
  });

  test("a binding of the caller's own is used where the card offers it", async () => {
    const { fetch } = stub({
      [HOME + CARD]: mockCard(HOME, {
        supportedInterfaces: [offer("agent.test:443", { protocolBinding: "GRPC" })],
      }),
    });
    const open = ({ url }) => ({
      call: async (method, { id }) => taskOf("WORKING", `${method} at ${url}`, { id }),
    });
    const agent = await connect(HOME, {
      fetch,
      bindings: [{ protocolBinding: "GRPC", protocolVersion: "1.0", open }],
    });
    expect((await agent.getTask("t")).artifacts[0].parts).toEqual([
      { text: "GetTask at agent.test:443" },
    ]);
  });

  test("L4: an agent without the methods that its card claims is reported, not downgraded to", async () => {
    const mock = await startMockAgent({});
    expect((await failure((await connect(mock.url)).send("go"))).code).toBe("VERSION_MISMATCH");
    expect(mock.calls.map(({ method }) => method)).toEqual(["SendStreamingMessage", "SendMessage"]);
  });

  test("L5: a subscription that POST does not reach is made with GET, under the tenant", async () => {
    const { fetch, requests } = stub({
      [HOME + CARD]: mockCard(HOME, {
        supportedInterfaces: [offer(HOME, { protocolBinding: "HTTP+JSON", tenant: "t1" })],
      }),
      [`${HOME}/t1/tasks/t:subscribe`]: ({ method }) =>
        method === "GET" ? Response.json(snapshot("WORKING")) : new Response("", { status: 405 }),
    });
    const { calls } = await connect(HOME, { fetch });
    expect((await calls.subscribeToTask({ id: "t" }).next()).value).toMatchObject([
      { task: { id: "t" } },
    ]);
    expect(requests.map(({ method }) => method)).toEqual(["GET", "POST", "GET"]);
  });

  test("Q5: a card with defects is used, and each defect is named", async () => {
    const skills = [{ id: "s", name: "S", description: "D", tags: null }, "oops"];
    const fields = {
      skills,
      version: 2,
      defaultInputModes: undefined,
      default_input_modes: ["text/plain"],
      description: undefined,
    };
    const agent = await connect(HOME, {
      fetch: stub({ [HOME + CARD]: mockCard(HOME, fields) }).fetch,
    });

    expect(agent.card).toMatchObject({
      skills: [{ id: "s", tags: [] }],
      defaultInputModes: ["text/plain"],
    });
    expect(agent.cardDefects.map(({ field, problem }) => `${field} ${problem}`)).toEqual([
      "description is missing",
      "version is a number, and must be a string",
      "defaultInputModes is spelled default_input_modes",
      "skills[1] is a string, and must be an object",
      "skills[0].tags is null, and must be a list",
    ]);
  });
});

describe("credentials", () => {
  const OTHER = "https://other.test";
  const credentials = { "x-api-key": "secret" };
  const keyed = (requests) =>
    requests.filter(({ headers }) => headers["x-api-key"]).map(({ url }) => url);

  test("they do not follow a card to another origin unless that is trusted", async () => {
    const { fetch, requests } = stub({ [HOME + CARD]: mockCard(OTHER), [`${OTHER}/`]: rpcTask });
    const agent = await connect(HOME, { fetch, credentials });
    const handle = await agent.attach("t");
    expect((await failure(handle.authorize("secret", { question: "key" }))).code).toBe(
      "UNTRUSTED_ORIGIN",
    );
    expect(agent.warnings).toEqual([expect.stringContaining("trustedOrigins")]);
    expect(keyed(requests)).toEqual([HOME + CARD]);

    await (await connect(HOME, { fetch, credentials, trustedOrigins: [OTHER] })).getTask("t");
    expect(keyed(requests).at(-1)).toBe(`${OTHER}/`);
  });

  test("they do not follow a redirect to another origin, and nor does a request's body", async () => {
    const received = [];
    const other = await listen(
      createServer(({ method, headers }, response) => {
        received.push([method, headers["x-api-key"]]);
        response.end(JSON.stringify(mockCard(home.url)));
      }),
    );
    const home = await listen(
      createServer((_, response) => response.writeHead(307, { location: other.url }).end()),
    );

    const agent = await connect(home.url, { credentials });
    expect((await failure(agent.send("private"))).code).toBe("INVALID_ADDRESS");
    expect(received).toEqual([["GET", undefined]]);
  });

  test("they follow a redirect within the origin, but not for ever", async () => {
    const { fetch, requests } = stub({
      [HOME + CARD]: mockCard(`${HOME}/rpc`),
      [`${HOME}/rpc`]: redirect(307, "/rpc/"),
      [`${HOME}/rpc/`]: rpcTask,
      [`${HOME}/loop.json`]: redirect(302, "/loop.json"),
    });
    await (await connect(HOME, { fetch, credentials })).getTask("t");
    expect(keyed(requests).at(-1)).toBe(`${HOME}/rpc/`);
    expect((await failure(connect(`${HOME}/loop.json`, { fetch, credentials }))).code).toBe(
      "INVALID_ADDRESS",
    );
  });

  test.each([
    [HOME, "token\n", "Bearer token"],
    [HOME, "Bearer token", "Bearer token"],
    ["https://me:p%40ss@agent.test", undefined, `Basic ${btoa("me:p@ss")}`],
  ])("at %s, %j is sent as %s and is not saved", async (address, given, authorization) => {
    const { fetch, requests } = stub({ [HOME + CARD]: mockCard(HOME), [`${HOME}/`]: rpcTask });
    const handle = await (await connect(address, { fetch, credentials: given })).attach("t");
    expect(requests.at(-1).headers.authorization).toBe(authorization);
    expect(JSON.parse(JSON.stringify(handle.save()))).toEqual({ url: `${HOME}/`, taskId: "t" });
  });

  test.each([
    ["cannot be a header", "INVALID_OPTION", "sec\nret"],
    ["cannot be had", "CREDENTIALS_FAILED", () => Promise.reject(new Error("No vault"))],
    ["never come", "CREDENTIALS_FAILED", () => new Promise(() => {})],
  ])("those that %s give %s, without being shown", async (_, code, given) => {
    const error = await failure(
      connect(HOME, { ...QUICK, fetch: stub({}).fetch, credentials: given, requestTimeout: 20 }),
    );
    expect(error.code).toBe(code);
    expect(error.message).not.toContain("sec");
  });
});

describe("files", () => {
  const text = async (download) => new Response(ReadableStream.from(await download)).text();
  const signed = (expires) => ({ url: `${HOME}/files/1?expires=${expires}&signature=s` });

  test("a file is read inline or from the agent, and an expired URL is renewed", async () => {
    const artifacts = [{ artifactId: "a", parts: [signed(2)] }];
    const { fetch } = stub({
      [HOME + CARD]: mockCard(HOME),
      [`${HOME}/`]: { result: taskOf("COMPLETED", [], { artifacts }) },
      [signed(1).url]: () => new Response("", { status: 403 }),
      [signed(2).url]: () => new Response("content"),
    });
    const agent = await connect(HOME, { fetch });
    expect(await text(agent.download({ raw: btoa("inline") }))).toBe("inline");
    expect(await text(agent.download(signed(1), { taskId: "t" }))).toBe("content");
    expect((await failure(agent.download(signed(1)))).code).toBe("FORBIDDEN");
    expect((await failure(text(agent.download(signed(2), { maxBytes: 3 })))).code).toBe(
      "RESPONSE_TOO_LARGE",
    );
  });

  test.each([
    ["another query", [{ url: `${HOME}/f?id=1&sig=new` }]],
    ["another name", [{ url: `${HOME}/f?id=2&sig=new`, filename: "other" }]],
    ["a rival", [{ url: `${HOME}/f?id=2&sig=new` }, { url: `${HOME}/f?id=2&sig=too` }]],
  ])("a URL is not renewed to a file with %s", async (_, parts) => {
    const url = `${HOME}/f?id=2&sig=old`;
    const { fetch } = stub({
      [HOME + CARD]: mockCard(HOME),
      [`${HOME}/`]: {
        result: taskOf("COMPLETED", [], { artifacts: [{ artifactId: "a", parts }] }),
      },
      [url]: () => new Response("", { status: 403 }),
      [parts[0].url]: () => new Response("another file"),
    });
    const agent = await connect(HOME, { fetch });
    expect((await failure(agent.download({ url }, { taskId: "t" }))).code).toBe("FORBIDDEN");
  });

  test.each([undefined, "secret"])(
    "with credentials %s, a redirect leaves the agent's origin only when asked",
    async (credentials) => {
      const other = await startHook(() => ({ status: 200, body: "content" }));
      const home = await startHook(({ url }) =>
        url === CARD
          ? { status: 200, body: JSON.stringify(mockCard(home.origin)) }
          : { status: 302, headers: { location: url === "/file" ? "/moved" : other.url } },
      );
      const agent = await connect(home.origin, { credentials });
      const part = { url: `${home.origin}/file` };

      expect((await failure(agent.download(part))).code).toBe("UNTRUSTED_ORIGIN");
      expect([home.requests.at(-1).url, other.requests]).toEqual(["/moved", []]);
      expect(await text(agent.download(part, { anyOrigin: true }))).toBe("content");
      expect(other.requests[0].headers.authorization).toBeUndefined();
    },
  );

  test("a file elsewhere is fetched only when asked, and without credentials", async () => {
    const url = "https://files.test/1";
    const { fetch, requests } = stub({
      [HOME + CARD]: mockCard(HOME),
      [url]: () => new Response("content"),
    });
    const agent = await connect(HOME, { fetch, credentials: "secret" });
    expect((await failure(agent.download({ url }))).code).toBe("UNTRUSTED_ORIGIN");
    expect((await failure(agent.download({ url: "file:///x" }, { anyOrigin: true }))).code).toBe(
      "INVALID_RESPONSE",
    );
    expect(await text(agent.download({ url }, { anyOrigin: true }))).toBe("content");
    expect(requests.slice(1)).toEqual([{ url, method: "GET", headers: {} }]);
  });
});
