/** The inspector shows what an agent holds as well as its own copy, and secrets in neither. */

import { expect, test } from "vitest";
import { operatorOf } from "../operator/scene.ts";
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
    `tasks/${taskId}/held`,
    `tasks/${taskId}`,
  ]) {
    const page = JSON.stringify(await api.get(path));
    expect(page).toContain("[redacted]");
    expect(page).not.toMatch(new RegExp(`xyzzy|${btoa(TOKEN)}`));
  }
  expect(JSON.stringify(await api.get("connections/mock/wire"))).not.toContain(TOKEN);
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
