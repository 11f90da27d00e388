import { createServer } from "node:http";
import compression from "compression";
import express from "express";
import Fastify from "fastify";
import { mount } from "longhaul";
import { connect } from "longhaul/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { follow, isLive, sharedBrowser, showsState, TOKEN } from "../dashboard/browser.ts";
import { forever, gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import { testAgent } from "../support/server.ts";
import { freshStore, TEST_SECRET } from "../support/stores.ts";
import { artifactText, refusal, userMessage, Wire } from "../support/wire.ts";

/** Each puts Longhaul into a server that has a page of its own at `/a2a-notes`. */
const HOSTS = {
  "node:http": async (server, { handler }) =>
    server.on("request", (request, response) =>
      handler(request, response, () => response.end("theirs")),
    ),
  Express: async (server, { handler }) =>
    server.on("request", express().use(handler).get("/a2a-notes", theirs)),
  "Express, behind compression and a body parser": async (server, { handler }) =>
    server.on(
      "request",
      express()
        .use(compression({ threshold: 0 }), express.json())
        .use("/a2a", handler)
        .get("/a2a-notes", theirs),
    ),
  async Fastify(server, { plugin }) {
    const app = Fastify({ bodyLimit: 100, serverFactory: (route) => server.on("request", route) });
    await app.register(plugin).get("/a2a-notes", theirs).ready();
    return app;
  },
};

const theirs = (_request, response) => response.send("theirs");

async function mounted(host, agents, options = {}) {
  const server = createServer();
  const { url: origin } = await listen(server);
  const longhaul = await mount({
    agents: [agents].flat().map(testAgent),
    publicUrl: `${origin}/a2a/`,
    store: options.store ?? (await freshStore()),
    secret: TEST_SECRET,
    log: "silent",
    ...options,
  });
  onTestFinished(longhaul.close);
  const app = await HOSTS[host](server, longhaul);
  return { app, longhaul, origin, url: `${origin}/a2a` };
}

describe.each(Object.keys(HOSTS))("in %s", (host) => {
  test.each(["JSONRPC", "HTTP+JSON"])("each %s event arrives as it is made", async (binding) => {
    const middle = gate();
    const { url } = await mounted(host, (task) =>
      task.step("write", async (step) => {
        const result = step.artifact("result");
        await result.append("first ");
        await middle.pass();
        await result.append(task.input.text);
      }),
    );

    const handle = await (await connect(url, { binding })).send("é".repeat(500));
    const result = handle.result();
    await expect.poll(() => handle.task && artifactText(handle.task)).toBe("first ");
    middle.open();
    expect((await result).text).toBe(`first ${"é".repeat(500)}`);
  });

  test("the card names the prefix, and the host keeps its other paths", async () => {
    const { origin, url } = await mounted(host, () => "done");
    const { card } = await connect(url);
    expect(card.supportedInterfaces[0].url).toBe(`${url}/agents/test`);
    expect(await (await fetch(`${origin}/a2a-notes`)).text()).toBe("theirs");
    expect((await fetch(`${url}/nothing`)).status).toBe(404);
  });

  test("the prefix itself takes JSON-RPC, and a cancel needs no body", async () => {
    const { url } = await mounted(host, (task) => task.ask("why", "Why?"));
    const { task } = await new Wire(url).rpc("SendMessage", { message: userMessage("go") });
    const headers = { "a2a-version": "1.0", "content-type": "application/json" };
    const response = await fetch(`${url}/tasks/${task.id}:cancel`, { method: "POST", headers });
    expect((await response.json()).status.state).toBe("TASK_STATE_CANCELED");
  });

  test("closing ends streams, refuses later calls, and leaves the task to resume", async () => {
    const store = await freshStore();
    const first = await mounted(host, (task) => task.step("hang", forever), { store });
    const wire = new Wire(first.url);
    const stream = await fetch(`${first.url}/message:stream`, {
      method: "POST",
      headers: wire.headers,
      body: JSON.stringify({ message: userMessage("go") }),
    });

    await (host === "Fastify" ? first.app : first.longhaul).close();
    const [, id] = /"id":"([^"]+)"/.exec(await stream.text());
    if (host !== "Fastify") expect((await refusal(wire.rpc("GetTask", { id }))).status).toBe(503);

    const second = await mounted(host, () => "resumed", { store });
    await expect
      .poll(async () => artifactText(await new Wire(second.url).rpc("GetTask", { id })))
      .toBe("resumed");
  });
});

test("Fastify may be given the prefix too, or its start, and refuses another by name", async () => {
  const { longhaul } = await mounted("node:http", () => "done", { prefix: "/api/a2a" });
  const under = (prefix) => Fastify().register(longhaul.plugin, { prefix });
  for (const prefix of ["/api", "/api/a2a"]) {
    const server = createServer();
    const app = await under(prefix).ready();
    const { url } = await listen(server.on("request", app.routing));
    expect(artifactText(await new Wire(`${url}/api/a2a`).send("go"))).toBe("done");
    expect((await fetch(`${url}/api/a2a/healthz`)).status).toBe(200);
  }
  await expect(under("/ap").ready()).rejects.toThrow(/under "\/ap"/);
});

test("anonymous callers are strangers, even on loopback", async () => {
  const { url } = await mounted("node:http", () => "done");
  const wire = new Wire(url);
  await wire.rpc("SendMessage", { message: userMessage("go") });
  expect((await wire.rpc("ListTasks", {})).totalSize).toBe(0);
  expect((await fetch(`${url}/metrics`)).status).toBe(401);
});

test("large files and delegation to a sibling go through the prefix", async () => {
  const bytes = Buffer.alloc(2_000_000, 7);
  const { url } = await mounted("Express", [
    { run: async (task) => (await task.delegate("d", { to: "child", message: "go" })).text },
    {
      name: "child",
      async run(task) {
        await task.artifact("file", [{ raw: bytes.toString("base64"), filename: "a.bin" }]);
        return "from the child";
      },
    },
  ]);
  const send = (path) => new Wire(url + path).rpc("SendMessage", { message: userMessage("go") });

  expect(artifactText((await send("")).task)).toContain("from the child");
  const [{ url: link }] = (await send("/agents/child")).task.artifacts[0].parts;
  expect(link).toContain(`${url}/files/`);
  expect(bytes.equals(Buffer.from(await (await fetch(link)).arrayBuffer()))).toBe(true);
});

test("the prefix may differ from the public path, and a public address is required", async () => {
  const { origin } = await mounted("node:http", () => "done", { prefix: "inner/" });
  const card = await fetch(`${origin}/inner/.well-known/agent-card.json`);
  expect(await card.text()).toContain(`${origin}/a2a/agents/test`);
  await expect(mount({ agents: [testAgent(() => {})] })).rejects.toThrow(/publicUrl/);
});

describe("the dashboard", () => {
  const open = sharedBrowser();

  test("works under the prefix, also when a deep link is reloaded", async () => {
    const { origin, url } = await mounted("Express", () => "done", { operatorToken: TOKEN });
    const { task } = await new Wire(url).rpc("SendMessage", { message: userMessage("go") });
    const page = await open({ url: origin, prefix: "/a2a" }, `tasks/${task.id}`);
    await showsState(page, "Completed");
    await page.reload();
    await showsState(page, "Completed");
    await follow(page, "Overview");
    await isLive(page);
    expect(page.url()).toBe(`${url}/dashboard/overview`);
  });
});
