import { createServer, request as forward } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { listen } from "../support/listen.ts";
import { freePort } from "../support/ports.ts";
import { runCli, spawnServer } from "../support/process.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { freshSqlite } from "../support/stores.ts";
import { artifactText } from "../support/wire.ts";
import { child, foreign, parent, taskIn } from "./scene.ts";

const AGENT = fileURLToPath(new URL("traced-agent.mjs", import.meta.url));
const [TRACE, CALLER] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const TRACED = { traceparent: `00-${TRACE}-${CALLER}-01`, tracestate: "vendor=x" };

async function collector() {
  const spans = [];
  const plain = (attributes) =>
    Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));
  const server = createServer(async (request, response) => {
    for (const { resource, scopeSpans } of (await json(request)).resourceSpans) {
      const service = plain(resource.attributes)["service.name"];
      for (const span of scopeSpans.flatMap((scope) => scope.spans))
        spans.push({ ...span, service, ...plain(span.attributes) });
    }
    response.end("{}");
  });
  return { spans, ...(await listen(server)) };
}

test("P1: one trace covers a chain across a restart and a question, and the costs add up", async () => {
  const { spans, url } = await collector();
  const sdk = await startSdkAgent(({ isFollowUp, status, chunk }) => {
    if (!isFollowUp) return status("INPUT_REQUIRED", "Go on?");
    chunk("done", { append: false });
    status("COMPLETED");
  });
  const reachingSdk = [];
  const tap = await listen(
    createServer((request, response) => {
      const { method, headers } = request;
      if (method === "POST") reachingSdk.push(headers.traceparent);
      const onReply = (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers));
      request.pipe(
        forward(sdk.url + request.url, { method, headers }, onReply).on("error", () =>
          response.destroy(),
        ),
      );
    }),
  );

  const nodes = [];
  for (const [name, cost] of [
    ["bottom", 3],
    ["middle", 2],
    ["top", 1],
  ]) {
    const args = [AGENT, "--store", freshSqlite(), "--port", `${await freePort()}`];
    const otel = {
      OTEL_EXPORTER_OTLP_ENDPOINT: url,
      OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
      OTEL_SERVICE_NAME: name,
    };
    const env = { ...otel, COST: `${cost}`, NEXT: (nodes[0] ?? tap).url };
    const start = async () => ({ ...(await spawnServer(args, { env })), start });
    nodes.unshift(await start());
  }

  const { id, contextId } = await nodes[0].wire.with(TRACED).send("go");
  const restarted = await Promise.all(nodes.map((node) => node.kill("SIGTERM").then(node.start)));
  const done = await restarted[0].wire.send("yes", { taskId: id });
  const outputs = await Promise.all(restarted.map((node) => node.kill("SIGTERM")));
  expect([artifactText(done), done.metadata.usage]).toEqual([
    "done",
    { inputTokens: 30, cost: 6, unreportedTasks: 1 },
  ]);

  const byId = new Map(spans.map((span) => [span.spanId, span]));
  const path = (span) =>
    span ? [...path(byId.get(span.parentSpanId)), `${span.service}: ${span.name}`] : [];
  const find = (service, name) =>
    spans.find((span) => span.service === service && span.name === name);
  expect(new Set(spans.map((span) => span.traceId))).toEqual(new Set([TRACE]));
  expect(spans.filter((span) => !byId.has(span.parentSpanId))).toMatchObject([
    { parentSpanId: CALLER, "a2a.method.name": "SendMessage" },
  ]);
  expect(path(find("bottom", "chat"))).toEqual([
    "top: SendMessage",
    "top: delegate job",
    "middle: SendStreamingMessage",
    "middle: delegate job",
    "bottom: SendStreamingMessage",
    "bottom: step think",
    "bottom: chat",
  ]);
  expect(new Set(reachingSdk)).toEqual(
    new Set([`00-${TRACE}-${find("bottom", "delegate job").spanId}-01`]),
  );

  expect(
    spans
      .filter((span) => span.service === "top")
      .map(({ name }) => name)
      .sort(),
  ).toEqual([
    "SendMessage",
    "chat",
    "delegate job",
    "hop",
    "invoke_agent top",
    "step think",
    "wait job/1/question-1",
    "wait nap",
  ]);
  expect(find("top", "invoke_agent top")).toMatchObject({
    "a2a.task.id": id,
    "a2a.task.state": "TASK_STATE_COMPLETED",
    "gen_ai.conversation.id": contextId,
    "longhaul.total_usage.cost": 6,
  });
  const sum = (key) => spans.reduce((total, span) => total + Number(span[key] ?? 0), 0);
  expect([sum("gen_ai.usage.cost"), sum("gen_ai.usage.input_tokens")]).toEqual([6, 30]);

  const lines = outputs[0].stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter((line) => line.taskId);
  expect(new Set(lines.map((line) => line.traceId))).toEqual(new Set([TRACE]));
  expect(lines).toContainEqual(expect.objectContaining({ agent: "@remote", parentId: id }));
});

test.each([
  ["the caller's trace is passed on", TRACED, TRACE],
  ["a trace is begun if the caller has none", {}, "[\\da-f]{32}"],
  ["a malformed trace is replaced", { traceparent: "00-nonsense" }, "[\\da-f]{32}"],
])("with no exporter, %s", async (_, headers, traceId) => {
  const other = await foreign({ SendMessage: () => ({ task: taskIn("COMPLETED") }) });
  const middle = await child((task) =>
    task.delegate("job", { to: other.url, message: "x" }).then(() => "ok"),
  );
  const top = await parent({ to: middle.url });
  await top.wire.with(headers).send("go");

  const { traceparent, tracestate } = other.calls[0].headers;
  expect([traceparent, tracestate]).toEqual([
    expect.stringMatching(`^00-${traceId}-[\\da-f]{16}-01$`),
    headers.tracestate,
  ]);
  expect(new Set([...top.logs, ...middle.logs].map((line) => line.traceId))).toEqual(
    new Set([traceparent.slice(3, 35)]),
  );
});

test("an exporter that is not built in stops start-up with the fix", async () => {
  const env = {
    OTEL_SERVICE_NAME: "a",
    OTEL_TRACES_EXPORTER: "otlp",
    OTEL_EXPORTER_OTLP_PROTOCOL: "grpc",
  };
  const { code, stderr } = await runCli(["serve", AGENT, "--store", "memory", "--port", "0"], {
    env,
  });
  expect([code, stderr]).toEqual([
    1,
    expect.stringContaining("Use otlp with http/protobuf or http/json"),
  ]);
});
