/** The inspector shows what an agent holds as well as its own copy, and secrets in neither. */

import { expect, test } from "vitest";
import { operatorOf } from "../operator/scene.ts";
import { chunk, snapshot, status } from "../support/mock-agent.ts";
import { dumpStore, startServer } from "../support/server.ts";
import { userMessage } from "../support/wire.ts";
import { agentSays, child, foreign, taskIn } from "./scene.ts";

const TOKEN = "t0k3n-xyzzy";

async function untilState(api, taskId, state) {
  const stateOf = async () => (await api.get(`tasks/${taskId}`)).summary.state;
  await expect.poll(stateOf).toBe(`TASK_STATE_${state}`);
}

test("a header that an agent quotes is masked on every page, after it is replaced and a restart too", async () => {
  const parts = [{ text: "t0k3n-" }, { text: "xyzzy" }, { data: { TOKEN } }, { raw: btoa(TOKEN) }];
  const task = taskIn("", {
    status: { state: "TASK_STATE_COMPLETED", message: agentSays(TOKEN) },
    history: [userMessage(`For ${TOKEN}`)],
    artifacts: [{ artifactId: "a", parts }],
  });
  const other = await foreign(
    { GetTask: () => task, ListTasks: () => ({ tasks: [task] }) },
    { description: TOKEN },
  );
  const first = await startServer([], { inspect: [] });
  for (const key of [TOKEN, "another-key"])
    await operatorOf(first.server).post("connections", { url: other.url, headers: { key } });

  const running = await first.restart();
  const api = operatorOf(running.server);
  const { taskId } = await api.post("connections/mock/follow", { taskId: "t" });
  await untilState(api, taskId, "COMPLETED");

  for (const path of [
    "connections",
    "connections/mock/tasks",
    "connections/mock/wire",
    `tasks/${taskId}/held`,
    `tasks/${taskId}`,
  ]) {
    const page = JSON.stringify(await api.get(path));
    expect(page).toContain("[redacted]");
    expect(page).not.toMatch(new RegExp(`xyzzy|${btoa(TOKEN)}`));
  }
  expect(await dumpStore(running)).not.toContain("xyzzy");
});

test("an authorization that an agent quotes is not shown once it has been forgotten here", async () => {
  const worker = await child(async (task) => {
    const { message } = await task.authorize("crm", "Sign in");
    return `Used ${message.text}`;
  });
  const first = await startServer([], { inspect: [worker.url] });
  const before = operatorOf(first.server);
  const { taskId } = await before.post("agents/test/messages", { parts: [{ text: "go" }] });
  await untilState(before, taskId, "AUTH_REQUIRED");
  const question = (await before.get("inbox")).items[0].question.name;
  await before.post(`tasks/${taskId}/answer`, {
    question,
    parts: [{ text: "ghp_0123456789xyzzy" }],
  });
  await untilState(before, taskId, "COMPLETED");

  const api = operatorOf((await first.restart()).server);
  const held = await api.get(`tasks/${taskId}/held`);
  expect(held.task.artifacts[0].parts).toMatchObject([{ text: "Used [redacted]" }]);
  expect(JSON.stringify([held, await api.get("connections/test/wire")])).not.toContain("xyzzy");
});

/** The wire log, once the agent has streamed these events. */
async function wireLogOf(headers, events) {
  const other = await foreign(
    {
      SendStreamingMessage: (_, call) =>
        void call.emit(snapshot("WORKING"), ...events, status("COMPLETED")),
    },
    { capabilities: { streaming: true } },
  );
  const api = operatorOf((await startServer([], { inspect: [] })).server);
  await api.post("connections", { url: other.url, headers });
  const { taskId } = await api.post("agents/mock/messages", { parts: [{ text: "go" }] });
  await untilState(api, taskId, "COMPLETED");
  return JSON.stringify(await api.get("connections/mock/wire"));
}

const escaped = `data: ${JSON.stringify({ jsonrpc: "2.0", result: chunk("a/b&xyzzy") })}\n\n`
  .replace("/", "\\/")
  .replace("&", "\\u0026");

test.each([
  ["one cookie of several", { cookie: `sid=${TOKEN}; lang=en` }, [chunk(TOKEN)]],
  ["a login's password", { authorization: `Basic ${btoa(`ann:${TOKEN}`)}` }, [chunk(TOKEN)]],
  ["a key in a URL", { key: "a/b&xyzzy" }, [chunk("?key=a%2Fb%26xyzzy")]],
  ["a key that JSON need not have escaped", { key: "a/b&xyzzy" }, [escaped]],
  [
    "a key in two chunks",
    { key: TOKEN },
    [chunk("t0k3n-"), status("WORKING", "Halfway"), chunk("xyzzy")],
  ],
  ["a key as a field's name", { key: TOKEN }, [status("WORKING", "", { [TOKEN]: null })]],
])("the wire log masks %s", async (_, headers, events) => {
  const log = await wireLogOf(headers, events);
  expect(log).toContain("[redacted]");
  expect(log).not.toContain("xyzzy");
});

test("the wire log masks a token that was pasted into a longer word of an authorization", async () => {
  const worker = await child(async (task) => {
    const { message } = await task.authorize("crm", "Sign in");
    return message.text.slice("(token=".length, -")".length);
  });
  const api = operatorOf((await startServer([], { inspect: [worker.url] })).server);
  const { taskId } = await api.post("agents/test/messages", { parts: [{ text: "go" }] });
  await untilState(api, taskId, "AUTH_REQUIRED");
  const question = (await api.get("inbox")).items[0].question.name;
  const parts = [{ text: "(token=ghp_0123456789xyzzy)" }];
  await api.post(`tasks/${taskId}/answer`, { question, parts });
  await untilState(api, taskId, "COMPLETED");

  expect(JSON.stringify(await api.get("connections/test/wire"))).not.toContain("xyzzy");
});
