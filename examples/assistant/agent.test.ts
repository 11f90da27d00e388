import { createServer } from "node:http";
import { fileURLToPath } from "node:url";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { crashTest, testAgent } from "longhaul/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { forever, gate } from "../../test/support/gate.ts";
import { listen } from "../../test/support/listen.ts";
import { mockModel } from "../../test/support/mock-model.ts";
import { spawnServer } from "../../test/support/process.ts";
import { startServer } from "../../test/support/server.ts";
import { freshStore } from "../../test/support/stores.ts";
import { artifactText } from "../../test/support/wire.ts";
import { assistant } from "./agent.ts";

const CONFIG = fileURLToPath(new URL("../longhaul.config.ts", import.meta.url));

/** A mock model and a real MCP server with one tool, and the settings that name them. */
async function services(reply, beforeAdding = () => {}) {
  const calls = [];
  const tools = createServer(async (request, response) => {
    const server = new McpServer({ name: "sums", version: "1.0.0" });
    const inputSchema = { a: z.number(), b: z.number() };
    server.registerTool("add", { inputSchema }, async ({ a, b }, { _meta }) => {
      await beforeAdding(calls.push({ a, b, key: _meta.idempotencyKey }));
      return { content: [{ type: "text", text: `${a + b}` }] };
    });
    const transport = new StreamableHTTPServerTransport({});
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  const model = await mockModel(reply);
  const env = {
    ASSISTANT_MODEL_URL: model.url,
    ASSISTANT_MODEL: "small",
    ASSISTANT_API_KEY: "key",
    ASSISTANT_MCP_URL: (await listen(tools)).url,
  };
  return { env, calls, requests: model.requests };
}

const add = (a, b) => ({ tool: "add", input: { a, b } });
const toolResults = ({ messages }) =>
  messages.filter(({ role }) => role === "tool").map(({ content }) => content);

test("streams tokens as they come, calls the tools, and reports usage", async () => {
  const midway = gate();
  const { env, requests } = await services(async function* (body, count) {
    if (count === 1) return yield* [add(1, 2), add(30, 4)];
    yield "They are ";
    await midway.pass();
    yield toolResults(body).join(" and ");
  });
  const { wire } = await startServer(assistant(env));

  const { id } = await wire.start("Add these");
  await midway.reached;
  await expect.poll(async () => artifactText(await wire.get(id), "reply 2")).toBe("They are ");
  midway.open();

  const task = await wire.until(id, "COMPLETED");
  expect(artifactText(task, "reply 2")).toBe("They are 3 and 34");
  expect(task.metadata.usage).toEqual({ inputTokens: 200, outputTokens: 14 });
  expect(requests[0]).toMatchObject({
    path: "/v1/chat/completions",
    authorization: "Bearer key",
    model: "small",
    messages: [{ role: "user", content: "Add these" }],
    tools: [{ function: { name: "add", parameters: { required: ["a", "b"] } } }],
  });
});

test("a crash repeats no model call or tool call that had finished", async () => {
  const { env, calls, requests } = await services(
    (body, count) => [[add(1, 2)], [add(3, 4)], [toolResults(body).join(" then ")]][count - 1],
    (count) => count === 2 && forever(),
  );
  const args = ["--config", CONFIG, "--store", await freshStore(), "--lease", "1s"];
  const start = async () => {
    const server = await spawnServer(args, { env });
    return { ...server, wire: server.wire.at(`${server.url}/agents/assistant`) };
  };

  const first = await start();
  const { id } = await first.wire.start("Add twice");
  await expect.poll(() => calls.length).toBe(2);
  await first.kill();

  const task = await (await start()).wire.until(id, "COMPLETED");
  expect(artifactText(task, "reply 3")).toBe("3 then 7");
  expect(requests).toHaveLength(3);
  expect(task.metadata.usage).toEqual({ inputTokens: 300, outputTokens: 21 });
  // Only the call that was cut short is made again, and it has the same key.
  expect(calls.map(({ a }) => a)).toEqual([1, 3, 3]);
  expect(calls[2].key).toBe(calls[1].key);
  expect(calls[0].key).not.toBe(calls[1].key);
});

test("a crash at any point repeats a tool call only with its key, and shows no text twice", async () => {
  const { env, calls, requests } = await services((body) =>
    body.messages.length === 1 ? [add(1, 2)] : ["It is ", ...toolResults(body)],
  );
  const scenario = async (agent) => {
    calls.length = 0;
    expect((await agent.send("Add")).textOf("reply 2")).toBe("It is 3");
    expect(new Set(calls.map(({ key }) => key)).size).toBe(1);
  };
  await crashTest(assistant(env), scenario, { effects: () => [calls, requests.length] });
});

test.each([
  [{ tool: "subtract", input: {} }, "unavailable tool 'subtract'"],
  [add("one", 2), "expected number"],
])("the model is told of its bad call %j", async (call, problem) => {
  const { env, calls } = await services((body, count) => (count > 1 ? toolResults(body) : [call]));
  expect((await testAgent(assistant(env)).send("Go")).textOf("reply 2")).toContain(problem);
  expect(calls).toEqual([]);
});

test.each([
  ["a busy model is tried again", [503, ["Hello"]], "COMPLETED", 2],
  ["a wrong key is not", [401], "FAILED", 1],
  ["a reply that ran out of room is no success", [["Hel", { finish: "length" }]], "FAILED", 1],
  ["endless tool calls are stopped", Array(11).fill([add(1, 1)]), "FAILED", 10],
])("%s", async (_, replies, state, tries) => {
  const { env, requests } = await services((_, count) => replies[count - 1]);
  const agent = testAgent(assistant(env));
  await agent.send("Go").catch((error) => expect(error.statusCode).toBe(401));
  expect(agent.tasks[0].state).toBe(`TASK_STATE_${state}`);
  expect(requests).toHaveLength(tries);
});

test("with no model it says how to configure one, and contacts nothing", async () => {
  let contacts = 0;
  const { url } = await listen(createServer().on("connection", () => contacts++));
  const task = await testAgent(assistant({ ASSISTANT_MCP_URL: url })).send("Hello");
  expect(task.state).toBe("TASK_STATE_REJECTED");
  expect(task.reason).toContain("Start the server with ASSISTANT_MODEL_URL");
  expect(contacts).toBe(0);
});
