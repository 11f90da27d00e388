import { connect } from "longhaul/client";
import { expect, test } from "vitest";
import { chunk, snapshot, startMockAgent, status, taskOf } from "../support/mock-agent.ts";
import { failure, QUICK, readAll } from "../support/reader.ts";

const KIB = 1024;
const LIMITS = { maxEventBytes: 64 * KIB, maxTaskBytes: 512 * KIB };

async function agentWith(script, options = LIMITS) {
  const mock = await startMockAgent(script);
  return { mock, agent: await connect(mock.url, { ...QUICK, ...options }) };
}

const elsewhere = { taskId: "other" };
let serial = 0;

test.each([
  ["text that is not JSON", "INVALID_RESPONSE", (call) => call.emit("data: hello\n\n")],
  ["JSON that is not JSON-RPC", "INVALID_RESPONSE", (call) => call.emit("data: [1]\n\n")],
  ["an event of no kind", "INVALID_RESPONSE", (call) => call.emit({ surprise: {} })],
  [
    "an event of two kinds",
    "INVALID_RESPONSE",
    (call) => call.emit({ ...chunk("x"), ...status("COMPLETED") }),
  ],
  ["a mistyped field", "INVALID_RESPONSE", (call) => call.emit(chunk(7))],
  ["bottomless JSON", "INVALID_RESPONSE", (call) => call.emit(`data: ${"[".repeat(50_000)}\n\n`)],
  ["another task's chunk", "INVALID_RESPONSE", (call) => call.emit(chunk("x", elsewhere))],
  [
    "another task's ending",
    "INVALID_RESPONSE",
    (call) => call.emit(status("COMPLETED", "", elsewhere)),
  ],
  [
    "another task",
    "INVALID_RESPONSE",
    (call) => call.emit(snapshot("COMPLETED", [], { id: "other" })),
  ],
  ["endless lines that are not SSE", "INVALID_RESPONSE", (call) => call.flood(() => "nonsense\n")],
  [
    "K4: an oversized event",
    "RESPONSE_TOO_LARGE",
    (call) => call.emit(chunk("x".repeat(65 * KIB))),
  ],
  ["an endless line", "RESPONSE_TOO_LARGE", (call) => call.flood(() => "x".repeat(KIB))],
  ["an endless event", "RESPONSE_TOO_LARGE", (call) => call.flood(() => "data: x\n")],
  ["endless chunks", "RESPONSE_TOO_LARGE", (call) => call.flood(() => chunk(""))],
  [
    "endless replacements",
    "RESPONSE_TOO_LARGE",
    (call) => call.flood(() => chunk("", { append: false, artifact: { artifactId: "b" } })),
  ],
  [
    "endless progress",
    "RESPONSE_TOO_LARGE",
    (call) => call.flood(() => status("WORKING", `${serial++}`)),
  ],
])("%s gives %s, after what came before it", async (_, code, misbehave) => {
  const { agent, mock } = await agentWith({
    SendStreamingMessage: (call) => misbehave(call.emit(snapshot("WORKING", "good"))),
  });
  const handle = await agent.send("go");
  let text = "";
  const error = await failure(
    readAll(handle, (update) => void (update.artifact && (text += update.text))),
  );

  expect(error).toMatchObject({ code, taskId: "t", hint: expect.any(String) });
  expect([text, handle.task.status.state]).toEqual(["good", "TASK_STATE_WORKING"]);
  await expect.poll(() => mock.calls.map(({ response }) => response.destroyed)).toEqual([true]);
});

test("K4: a snapshot over the limit for an event is fetched with GetTask", async () => {
  const text = "x".repeat(100 * KIB);
  const { agent } = await agentWith({
    SendStreamingMessage: (call) => call.emit(snapshot("WORKING")).end(),
    SubscribeToTask: (call) => call.emit(snapshot("WORKING", text)),
    GetTask: (call) => call.result(taskOf("COMPLETED", text)),
  });
  expect((await (await agent.send("go")).result()).text).toBe(text);
});

test("K4: by default an event of 8 MiB is read", async () => {
  const text = "é".repeat(4 * KIB * KIB);
  const { agent } = await agentWith(
    { SendStreamingMessage: (call) => call.emit(snapshot("COMPLETED", text)) },
    {},
  );
  expect((await (await agent.send("go")).result()).text === text).toBe(true);
});

test("an artifact that is replaced again and again counts once towards the limit", async () => {
  const versions = Array.from({ length: 100 }, (_, index) =>
    chunk(`${index}`.padEnd(32 * KIB), { append: false }),
  );
  const { agent } = await agentWith({
    SendStreamingMessage: (call) => call.emit(...versions, status("COMPLETED")),
  });
  expect((await (await agent.send("go")).result()).text.trim()).toBe("99");
});

const drips = (call) => {
  const timer = setInterval(() => call.response.write(" "), 5);
  call.response.on("close", () => clearInterval(timer));
};

test.each([
  [
    "a web page",
    "INVALID_RESPONSE",
    (call) => call.http(200, "<!doctype html><title>Sign in</title>"),
  ],
  ["nothing", "INVALID_RESPONSE", (call) => call.http(200)],
  ["null", "INVALID_RESPONSE", (call) => call.result(null)],
  [
    "another task",
    "INVALID_RESPONSE",
    (call) => call.result(taskOf("COMPLETED", [], { id: "other" })),
  ],
  ["an endless body", "RESPONSE_TOO_LARGE", (call) => call.flood(() => " ".repeat(KIB))],
  ["a body that drips for ever", "NO_RESPONSE", drips],
  ["silence", "NO_RESPONSE", () => {}],
])("a call that is answered with %s gives %s", async (_, code, GetTask) => {
  const { agent } = await agentWith({ GetTask }, { ...LIMITS, requestTimeout: "1s", attempts: 1 });
  expect(await failure(agent.getTask("t"))).toMatchObject({ code, hint: expect.any(String) });
});

test("a listing that never reaches its last page is an error", async () => {
  const { agent } = await agentWith({
    ListTasks: (call) => call.result({ nextPageToken: "again" }),
  });
  expect((await failure(readAll(agent.tasks()))).code).toBe("INVALID_RESPONSE");
});

test("an agent that answers a stream request with plain JSON is understood", async () => {
  const { agent } = await agentWith({
    SendStreamingMessage: (call) => call.result(taskOf("COMPLETED", "done")),
  });
  expect((await (await agent.send("go")).result()).text).toBe("done");
});

const dense = (count, artifactId = "a") => ({
  artifactId,
  parts: [{ data: Array(count).fill({}) }],
});

test("a response of tiny values is refused before it is built, though its bytes would fit", async () => {
  const task = taskOf("COMPLETED", [], { artifacts: [dense(40_000)] });
  const { agent } = await agentWith({ GetTask: (call) => call.result(task) });
  expect((await failure(agent.getTask("t"))).code).toBe("RESPONSE_TOO_LARGE");
});

test("so is a stream whose events come to as many", async () => {
  const events = ["a", "b", "c"].map((id) => chunk("", { artifact: dense(15_000, id) }));
  const { agent } = await agentWith({
    SendStreamingMessage: (call) =>
      call.emit(snapshot("WORKING"), ...events, status("COMPLETED")).end(),
  });
  const result = agent.send("go").then((handle) => handle.result());
  expect((await failure(result)).code).toBe("RESPONSE_TOO_LARGE");
});
