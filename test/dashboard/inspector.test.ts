import { createServer } from "node:http";
import { expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import {
  chunk,
  mockCard,
  snapshot,
  startMockAgent,
  status,
  taskOf,
} from "../support/mock-agent.ts";
import { freePort } from "../support/ports.ts";
import { spawnCli } from "../support/process.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { dumpStore, startServer } from "../support/server.ts";
import { freshSqlite } from "../support/stores.ts";
import { userMessage, Wire } from "../support/wire.ts";
import {
  expectAccessible,
  expectNoReload,
  follow,
  isLive,
  press,
  sharedBrowser,
  showsState,
  startDashboard,
  TOKEN,
  textAt,
} from "./browser.ts";

const open = sharedBrowser();
const inspecting = (urls, options) => startDashboard([], { inspect: urls, ...options });

const apiOf =
  ({ url }) =>
  (path, body) =>
    fetch(`${url}/dashboard/api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    }).then((reply) => reply.json());

async function send(page, text) {
  await follow(page, "Send");
  await page.locator("textarea[name=text]").fill(text);
  await press(page, "Send");
}

test.each([
  ["streams", { streaming: true }, "streaming"],
  ["cannot stream", {}, "polling"],
])(
  "Q1: on the official SDK, an agent that %s is watched to completion, and to failure",
  async (_, capabilities, way) => {
    const middle = gate();
    const sdk = await startSdkAgent(async ({ text, status, chunk }) => {
      status("WORKING");
      chunk("The first half", { append: false });
      await middle.pass();
      chunk(" and the second");
      status(text === "fail" ? "FAILED" : "COMPLETED", text === "fail" && "It broke");
    }, capabilities);
    const page = await open((await inspecting([sdk.url])).server, "inspector/sdk");
    await textAt(page, ".facts").toContain(way);

    await send(page, "go");
    await showsState(page, "Working");
    await textAt(page, ".artifact p").toBe("The first half");
    middle.open();
    await showsState(page, "Completed");
    await textAt(page, ".artifact p").toBe("The first half and the second");

    await send(page, "fail");
    await showsState(page, "Failed");
    await textAt(page, "main").toContain("It broke");
    await expectNoReload(page);
  },
);

test("Q1, Q3: a task that was started elsewhere is listed, answered, continued, and still there after a restart", async () => {
  const sdk = await startSdkAgent(({ text, isFollowUp, status, chunk }) => {
    if (text === "elsewhere") return status("INPUT_REQUIRED", "Which colour?");
    chunk(`${isFollowUp ? "Painted" : "New"} ${text}`, { append: false });
    status("COMPLETED");
  });
  const direct = new Wire(`${sdk.url}/rpc`);
  const { id, contextId } = await direct.send("elsewhere");
  const first = await inspecting([sdk.url], { port: await freePort() });
  const page = await open(first.server, "inspector/sdk");

  await press(page, "Open elsewhere");
  await textAt(page, ".question").toContain("Which colour?");
  await first.restart();
  await page.reload();
  await isLive(page);
  await page.locator(".question textarea[name=text]").fill("red");
  await page.locator(".question button[type=submit]").first().click();
  await textAt(page, ".artifact p").toBe("Painted red");
  expect((await direct.get(id)).status.state).toBe("TASK_STATE_COMPLETED");

  await page.locator("a[href*='/send?']").click();
  await page.locator("textarea[name=text]").fill("more");
  await press(page, "Send");
  await textAt(page, ".artifact p").toBe("New more");
  expect((await direct.rpc("ListTasks", { contextId })).tasks).toHaveLength(2);
});

test("Q4: a card that needs a header and a task that needs a file get both, and the secret is shown nowhere", async () => {
  const SECRET = "key-93b7f0a2";
  const agent = await startServer((task) => task.input.files[0].readText(), {
    authenticate: ({ headers }) => (headers["x-api-key"] === SECRET ? { id: "ann" } : undefined),
  });
  const guarded = await listen(
    createServer(async ({ headers }, response) => {
      if (headers["x-api-key"] !== SECRET) return response.writeHead(401).end();
      response.end(
        JSON.stringify(
          mockCard(guarded.url, { description: `You sent ${SECRET.length} characters` }),
        ),
      );
    }),
  );
  const running = await inspecting([]);
  const page = await open(running.server, "inspector");
  const connect = async (url) => {
    await page.getByLabel("Agent or card URL").fill(url);
    await page.getByLabel("Credentials").selectOption("API key");
    await page.getByLabel("Key", { exact: true }).fill(SECRET);
    await press(page, "Connect");
  };

  await page.getByLabel("Agent or card URL").fill(guarded.url);
  await press(page, "Connect");
  await textAt(page, "[role=alert]").toMatch(/401|credentials/i);
  await connect(guarded.url);
  await textAt(page, "main").toContain("You sent 12 characters");

  await follow(page, "Inspector");
  await connect(agent.wire.url);
  await follow(page, "Send a message");
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("From the file") });
  await press(page, "Send");
  await textAt(page, ".artifact p").toBe("From the file");

  const read = (path) =>
    fetch(`${running.server.url}/dashboard/api/${path}`, {
      headers: { authorization: `Bearer ${TOKEN}` },
    }).then((reply) => reply.text());
  const wire = await read("connections/test/wire");
  expect(JSON.parse(wire).exchanges).toContainEqual(
    expect.objectContaining({
      label: "SendStreamingMessage",
      headersMs: expect.any(Number),
      requestHeaders: expect.objectContaining({ "x-api-key": "[redacted]" }),
    }),
  );
  const exported = await read(`tasks/${/tasks\/([\w-]+)/.exec(page.url())[1]}/export`);
  expect(exported).toContain("From the file");
  expect(
    [
      wire,
      exported,
      await read("connections"),
      await dumpStore(running),
      JSON.stringify(running.logs),
    ].join(),
  ).not.toContain(SECRET);
});

test("Q5: a card's defects and each departure are shown, and odd spellings still update the view", async () => {
  const markup = "<img src=x onerror=alert(1)>";
  const mock = await startMockAgent(
    {
      SendStreamingMessage: (call) =>
        call
          .emit({
            task: {
              id: "t",
              context_id: "c",
              status: { state: "working", timestamp: "2026-03-01T10:00:00" },
              artifacts: null,
            },
          })
          .emit({
            kind: "artifact-update",
            taskId: "t",
            contextId: "c",
            artifact: { artifactId: "a", parts: [{ kind: "text", text: "Odd but fine" }] },
          })
          .emit({
            kind: "status-update",
            taskId: "t",
            contextId: "c",
            final: true,
            status: { state: "completed" },
          })
          .end(),
    },
    { description: markup, skills: [{ id: "s", name: markup, description: "", tags: null }] },
  );
  const phone = { colorScheme: "dark", viewport: { width: 360, height: 740 } };
  const page = await open((await inspecting([mock.url])).server, "inspector/mock", phone);
  await textAt(page, ".findings[aria-label=Defects]").toContain("skills[0].tags");
  await textAt(page, "main").toContain("It gives no list");

  await send(page, "go");
  await showsState(page, "Completed");
  await textAt(page, ".artifact p").toBe("Odd but fine");
  await follow(page, "Inspector");
  await expectAccessible(page);
  await follow(page, "mock");
  for (const finding of [
    "task.context_id must be spelled contextId (§5.5)",
    'task.status.state is "working"',
    "task.status.timestamp must be an ISO 8601 time in UTC",
    "task.artifacts is null",
    "final is from A2A 0.3",
  ]) {
    await textAt(page, ".departures").toContain(finding);
  }
  await textAt(page, "main").toContain(markup);
  expect(await page.locator("main img").count()).toBe(0);
  await expectAccessible(page);

  // Another view opens at its top, however far down this one was.
  await page.setViewportSize({ width: 360, height: 300 });
  await page.evaluate(() => scrollTo(0, 200));
  await page.getByRole("link", { name: "Send", exact: true }).dispatchEvent("click");
  await page.getByLabel("Files").waitFor();
  await expect.poll(() => page.evaluate(() => scrollY)).toBe(0);
});

test("a task that sends nonsense is still followed, and words given for authorization are masked", async () => {
  const WORDS = "pasted-token-51c8";
  let isDone = false;
  const mock = await startMockAgent({
    SendStreamingMessage: [
      (call) => call.emit(snapshot("WORKING"), status("AUTH_REQUIRED", "Sign in")),
      (call) => call.emit(snapshot("WORKING"), chunk(`${WORDS.length}`), "data: nonsense\n\n"),
    ],
    GetTask: (call) =>
      call.result(
        isDone
          ? { ...taskOf("COMPLETED"), history: [userMessage("go"), userMessage(WORDS)] }
          : {
              ...taskOf("AUTH_REQUIRED"),
              status: status("AUTH_REQUIRED", "Sign in").statusUpdate.status,
            },
      ),
  });
  const { server, logs, restart } = await inspecting([mock.url]);
  const api = apiOf(server);

  const { taskId } = await api("agents/mock/messages", { parts: [{ text: "go" }] });
  await expect.poll(async () => (await api("inbox")).total).toBe(1);
  await api(`tasks/${taskId}/answer`, {
    question: (await api("inbox")).items[0].question.name,
    parts: [{ text: WORDS }],
  });
  await expect.poll(() => mock.callsTo("SendStreamingMessage")).toHaveLength(2);
  await expect.poll(() => logs.some(({ problem }) => /not valid A2A/.test(problem))).toBe(true);
  isDone = true;
  await expect
    .poll(async () => (await api(`tasks/${taskId}`)).summary.state)
    .toBe("TASK_STATE_COMPLETED");

  expect(mock.callsTo("SendStreamingMessage").map(({ params }) => params.message)).toMatchObject([
    {},
    { parts: [{ text: WORDS }] },
  ]);
  expect(Object.keys(mock.callsTo("SendStreamingMessage")[0].params.message).sort()).toEqual([
    "messageId",
    "parts",
    "role",
  ]);
  expect(mock.callsTo("CancelTask")).toEqual([]);
  expect(JSON.stringify(await api("connections/mock/wire"))).not.toContain(WORDS);

  // The wire tap, which also masks them, does not outlive the server.
  const { task } = await apiOf((await restart()).server)(`tasks/${taskId}/held`);
  expect(task.history.map(({ parts }) => parts[0].text)).toEqual(["go", "[redacted]"]);
});

test("a cancel is the agent's to make: its refusal is shown, and the task stays as the agent holds it", async () => {
  let stream;
  const mock = await startMockAgent({
    SendStreamingMessage: (call) => (stream = call.emit(snapshot("WORKING"), chunk("Busy"))),
    GetTask: (call) => call.result(taskOf("WORKING")),
    CancelTask: [
      (call) => call.error(-32002, "Not while it is saving"),
      (call) => {
        stream.emit(status("CANCELED")).end();
        call.result(taskOf("CANCELED"));
      },
    ],
  });
  const page = await open((await inspecting([mock.url])).server, "inspector/mock");
  await send(page, "go");
  await textAt(page, ".artifact p").toBe("Busy");

  await press(page, "Cancel…");
  await press(page, "Cancel the task");
  await textAt(page, "dialog [role=alert]").toContain("Not while it is saving");
  await showsState(page, "Working");
  await press(page, "Cancel the task");
  await showsState(page, "Cancelled");
  expect(mock.callsTo("CancelTask")).toHaveLength(2);
});

test("the page shows what the agent holds, though no event told of it, and the copy when it has forgotten", async () => {
  const said = (role, text) => ({ messageId: text, role, parts: [{ text }] });
  const artifacts = (text) => [{ artifactId: text, parts: [{ text }] }];
  let task = { ...taskOf("SUBMITTED"), history: [said("ROLE_USER", "Paint it")] };
  const mock = await startMockAgent(
    { GetTask: (call) => (task ? call.result(task) : call.error(-32001)) },
    { capabilities: {} },
  );
  const { server } = await inspecting([mock.url]);
  const opened = () => apiOf(server)("connections/mock/follow", { taskId: task.id });
  const { taskId } = await opened();
  const page = await open(server, `tasks/${taskId}`);
  await textAt(page, ".held").toContain(`this is the task ${task.id}`);
  await showsState(page, "Submitted");

  task = { ...task, status: { state: "TASK_STATE_WORKING" }, artifacts: artifacts("A draft") };
  await textAt(page, ".artifact p").toBe("A draft");
  const history = [...task.history, said("ROLE_AGENT", "Which colour?"), said("ROLE_USER", "Red")];
  task = {
    ...task,
    history,
    status: { state: "TASK_STATE_COMPLETED" },
    artifacts: artifacts("Done"),
  };
  await textAt(page, ".artifact p").toBe("Done");
  await textAt(page, ".conversation").toMatch(/Paint it.*Which colour\?.*Red/s);
  expect((await opened()).taskId).toBe(taskId);

  task = undefined;
  await page.reload();
  await textAt(page, ".held").toContain("This is the copy kept here");
  await textAt(page, ".artifact p").toContain("Done");
});

test("a key that the agent quotes in an error is kept nowhere, and a query tells two agents apart", async () => {
  const SECRET = "key-5d21c0b7";
  const refuse = (call) => call.error(-32602, `Bad key ${SECRET}`);
  const mock = await startMockAgent({ SendStreamingMessage: refuse, ListTasks: refuse });
  const running = await inspecting([]);
  const api = apiOf(running.server);
  const card = `${mock.url}/.well-known/agent-card.json`;
  await api("connections", {
    url: `${card}?agent=a`,
    headers: { authorization: `Bearer ${SECRET}` },
  });
  expect(await api("connections", { url: `${card}?agent=b` })).toMatchObject({
    name: "mock-2",
    headerNames: [],
  });
  expect((await api("connections", { name: "mock" })).headerNames).toEqual(["authorization"]);

  const { taskId } = await api("agents/mock/messages", { parts: [{ text: "go" }] });
  await expect
    .poll(async () => JSON.stringify(await api(`tasks/${taskId}`)))
    .toContain("the agent did not: Bad key [redacted]");
  const kept = [await api("connections/mock/tasks"), await dumpStore(running), running.logs];
  expect(JSON.stringify(kept)).not.toContain(SECRET);
});

test("`longhaul inspect` prints a login link, and only an operator can reach an agent through it", async () => {
  const mock = await startMockAgent({});
  const { output } = spawnCli(["inspect", mock.url, "--port", "0", "--store", freshSqlite()]);
  await expect.poll(() => output.stdout).toMatch(/#token=\S+\n/);
  const link = /http\S+#token=\S+/.exec(output.stdout)[0];
  const { origin: url, pathname } = new URL(link);
  expect(pathname).toBe("/dashboard/inspector");

  const post = (path, body) =>
    fetch(url + path, {
      method: "POST",
      headers: new Wire("").headers,
      body: JSON.stringify(body),
    });
  expect((await post("/dashboard/api/connections", { url: mock.url })).status).toBe(401);
  for (const path of ["/", "/agents/mock"]) expect((await post(path, {})).status).toBe(404);

  const page = await open({ url }, "inspector", { token: link.split("=")[1] });
  await textAt(page, "article h2").toBe("mock");
});
