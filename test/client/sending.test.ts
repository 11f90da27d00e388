import { connect } from "longhaul/client";
import { expect, test } from "vitest";
import { snapshot, startMockAgent, taskOf } from "../support/mock-agent.ts";
import { failure, QUICK } from "../support/reader.ts";

const DEDUPLICATES = {
  capabilities: { streaming: true, extensions: [{ uri: "urn:longhaul:deduplication" }] },
};
const completes = (call) => call.emit(snapshot("COMPLETED", "done")).end();

async function agentThat(steps, { card, script, ...options } = {}) {
  const mock = await startMockAgent({ SendStreamingMessage: steps, ...script }, card);
  const sends = () => mock.callsTo("SendStreamingMessage").map(({ params }) => params.message);
  return { mock, sends, agent: await connect(mock.url, { ...QUICK, ...options }) };
}

const url = "https://hooks.example/";

test.each([
  ["taskId", (agent) => agent.send("yes", { taskID: "t" })],
  ["pushConfig", (agent) => agent.send("go", { pushconfig: { url } })],
  ["token", (agent) => agent.send("go", { pushConfig: { url, tokn: "t" } })],
  ["status", (agent) => agent.tasks({ state: "TASK_STATE_FAILED" }).next()],
  [
    "credentials",
    (agent) =>
      agent.createPushConfig({
        taskId: "t",
        url,
        authentication: { scheme: "Bearer", credential: "c" },
      }),
  ],
])("a misspelt %s is refused, and nothing is sent", async (name, call) => {
  const { agent, sends } = await agentThat([completes]);
  expect(await failure(call(agent))).toMatchObject({
    code: "INVALID_OPTION",
    hint: expect.stringContaining(`Did you mean "${name}"?`),
  });
  expect(sends()).toEqual([]);
});

const LOSSES = [
  ["a connection that closes", (call) => call.vanish()],
  ["an empty stream", (call) => call.emit().end()],
  ["K5: half an event", (call) => call.emit('data: {"task":').end()],
  ["a gateway's 502", (call) => call.http(502, "<html>Bad Gateway</html>")],
  [
    "a proxy's 503 for a dropped request",
    (call) => call.http(503, "reset reason: connection termination"),
  ],
  ["a gateway's 504", (call) => call.http(504)],
  ["a bare 500", (call) => call.http(500, "Oops")],
  ["a proxy's 524", (call) => call.http(524, { error: "timeout" })],
];

test.each(LOSSES)(
  "H4: after %s the outcome is unknown, and nothing is resent",
  async (_, loses) => {
    const { agent, sends } = await agentThat([loses, completes]);
    const error = await failure(agent.send("go"));
    expect(error).toMatchObject({ code: "OUTCOME_UNKNOWN", messageId: sends()[0].messageId });
    expect(sends()).toHaveLength(1);
  },
);

test.each([
  ["the caller allows it", {}, { resend: true }],
  ["the agent deduplicates", DEDUPLICATES, {}],
])("H4: the same message is resent if %s", async (_, card, options) => {
  const { agent, sends } = await agentThat([...LOSSES.map(([, loses]) => loses), completes], {
    card,
  });
  expect((await (await agent.send("go", options)).result()).text).toBe("done");
  expect(sends()).toEqual(Array(LOSSES.length + 1).fill(sends()[0]));
});

test("an id that is not a UUID is not trusted to deduplicate", async () => {
  const { agent } = await agentThat([(call) => call.vanish(), completes], { card: DEDUPLICATES });
  expect((await failure(agent.send("go", { messageId: "1" }))).code).toBe("OUTCOME_UNKNOWN");
});

test("a send that may have arrived before the agent went away is not called unreachable", async () => {
  const { agent, mock } = await agentThat(() => mock.close(), {
    card: DEDUPLICATES,
    giveUpAfter: 100,
  });
  const error = await failure(agent.send("go"));
  expect(error.code).toBe("OUTCOME_UNKNOWN");
  expect(error.hint).toContain(error.messageId);
});

test("heartbeats do not keep a send waiting for ever", async () => {
  const pings = (call) => {
    const timer = setInterval(() => call.emit(": ping\n\n"), 5);
    call.response.on("close", () => clearInterval(timer));
  };
  const { agent } = await agentThat(pings, { sendTimeout: 100 });
  expect((await failure(agent.send("go"))).code).toBe("OUTCOME_UNKNOWN");
});

const refusal = (reason, metadata) => ({
  jsonrpc: "2.0",
  error: { code: -32603, message: "Not now", data: [{ reason, metadata }] },
});
const inStream = (error) => (call) =>
  call.emit(`event: error\ndata: ${JSON.stringify(error)}\n\n`).end();

test("a send that was turned away for now is tried again, up to the attempts", async () => {
  const busy = [
    (call) => call.http(429),
    (call) => call.http(503, "", { "retry-after": "0" }),
    inStream(refusal("OVERLOADED")),
  ];
  const patient = await agentThat([...busy, completes]);
  expect((await patient.agent.send("go")).id).toBe("t");

  const hasty = await agentThat([...busy, completes], { attempts: 3 });
  expect((await failure(hasty.agent.send("go"))).code).toBe("OVERLOADED");
});

test.each([401, 403])(
  "a %i for a repeat says nothing of the send that was lost",
  async (status) => {
    const steps = [(call) => call.vanish(), (call) => call.http(status)];
    const { agent } = await agentThat(steps, { card: DEDUPLICATES });
    expect((await failure(agent.send("go"))).code).toBe("OUTCOME_UNKNOWN");
  },
);

test("an error that names the task it made leads to that task, not to a second send", async () => {
  const { agent, sends } = await agentThat(inStream(refusal("UNAVAILABLE", { taskId: "t" })), {
    script: {
      GetTask: [(call) => call.http(503), (call) => call.result(taskOf("COMPLETED", "done"))],
    },
  });
  expect((await (await agent.send("go")).result()).text).toBe("done");
  expect(sends()).toHaveLength(1);
});

test.each([
  ["INVALID_PARAMS", (call) => call.error(-32602)],
  ["INTERNAL", (call) => call.error(-32603)],
  ["INTERNAL", (call) => call.error(12345)],
  ["INTERNAL", (call) => call.http(500, { error: { code: 500, status: "INTERNAL" } })],
  ["UNAUTHENTICATED", (call) => call.http(401)],
  ["TOO_LARGE", (call) => call.http(413, "<html>Too large</html>")],
])("%s is not retried", async (code, refuses) => {
  const { agent, sends } = await agentThat(refuses, { card: DEDUPLICATES });
  expect((await failure(agent.send("go"))).code).toBe(code);
  expect(sends()).toHaveLength(1);
});

test("a message that cannot be valid is refused before it is sent", async () => {
  const { agent, mock } = await agentThat(completes);
  expect(await failure(agent.send([]))).toMatchObject({
    code: "INVALID_PARAMS",
    field: "message.parts",
  });
  expect((await failure(agent.send({ txet: "go" }))).field).toBe("message.parts[0]");
  expect(mock.calls).toEqual([]);
});

test("aborting a send, or detaching from one, closes its connection", async () => {
  const { agent, mock } = await agentThat([() => {}, (call) => call.emit(snapshot("WORKING"))]);
  const controller = new AbortController();
  const sending = failure(agent.send("go", { signal: controller.signal }));
  await expect.poll(() => mock.calls.length).toBe(1);
  controller.abort();
  expect((await sending).name).toBe("AbortError");

  (await agent.send("go")).detach();
  await expect
    .poll(() => mock.calls.map(({ response }) => response.destroyed))
    .toEqual([true, true]);
});

test("the plain calls make one request each", async () => {
  const { agent, mock } = await agentThat(completes, {
    script: { GetTask: (call) => call.http(503) },
  });
  const headers = { traceparent: "00-trace" };
  expect((await failure(agent.calls.getTask({ id: "t" }, { headers }))).code).toBe("UNAVAILABLE");
  expect(mock.calls).toMatchObject([{ headers }]);
});

const naming = (call) =>
  call.emit({
    message: { messageId: "m", role: "ROLE_AGENT", taskId: "t", parts: [{ text: "hi" }] },
  });

test("a first message that names a task does not hide that the task fails", async () => {
  const { agent } = await agentThat(naming, {
    script: { GetTask: ["WORKING", "FAILED"].map((state) => (call) => call.result(taskOf(state))) },
  });
  const handle = await agent.send("go");
  expect([handle.id, (await failure(handle.result())).code]).toEqual(["t", "TASK_FAILED"]);
});

test.each([
  ["the agent does not keep", (call) => call.error(-32001)],
  ["completed with nothing more to say", (call) => call.result(taskOf("COMPLETED"))],
])("a message that names a task that %s is the answer", async (_, GetTask) => {
  const { agent } = await agentThat(naming, { script: { GetTask } });
  expect((await (await agent.send("go")).result()).text).toBe("hi");
});

test.each([500, 522, 524])("a bare %i does not end the following of a task", async (status) => {
  const fails = (call) => call.http(status, "<html>Proxy</html>");
  const { agent } = await agentThat((call) => call.emit(snapshot("WORKING")).end(), {
    script: {
      SubscribeToTask: status === 500 ? fails : [fails, (call) => call.error(-32004)],
      GetTask: [fails, (call) => call.result(taskOf("COMPLETED", "done"))],
    },
  });
  expect((await (await agent.send("go")).result()).text).toBe("done");
});

test("a question that is asked again, with nothing to tell it by, is soon given", async () => {
  const { agent } = await agentThat([], {
    stream: false,
    answerTimeout: 20,
    script: {
      SendMessage: (call) => call.result(snapshot("INPUT_REQUIRED")),
      GetTask: (call) => call.result(taskOf("INPUT_REQUIRED")),
    },
  });
  const handle = await agent.send("yes", { taskId: "t" });
  expect((await handle.result()).state).toBe("TASK_STATE_INPUT_REQUIRED");
});
