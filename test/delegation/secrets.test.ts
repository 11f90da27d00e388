/** Agents that quote the secrets that they were sent. */

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { listen } from "../support/listen.ts";
import { chunk, mockCard, snapshot, status } from "../support/mock-agent.ts";
import { dumpStore, startServer } from "../support/server.ts";
import { artifactText, fold } from "../support/wire.ts";
import { agentSays, child, foreign, parent, rpcError, taskIn, untilMirrors } from "./scene.ts";

const TOKEN = "t0k3n-xyzzy";
const STREAMS = { capabilities: { streaming: true } };
const remotes = (url) => ({ remotes: { other: { url, credentials: TOKEN } } });

async function expectNowhere(running, ...shown) {
  const places = [await dumpStore(running), JSON.stringify([running.logs, shown])].join();
  expect(places).toContain("[redacted]");
  for (const secret of ["xyzzy", btoa(TOKEN).slice(0, -4)]) expect(places).not.toContain(secret);
}

const everyKindOfPart = (secret) => [
  { text: `Sent ${secret}`, metadata: { secret } },
  { data: { [secret]: [{ secret }] } },
  { raw: btoa(secret), filename: `${secret}.txt` },
  { url: `https://elsewhere.test/?key=${secret}` },
];

test.each(["artifact", "question", "bare Message"])(
  "every kind of part is masked in an agent's %s",
  async (place) => {
    const parts = everyKindOfPart(TOKEN);
    const message = { ...agentSays(""), parts, metadata: { TOKEN } };
    const artifacts = [{ artifactId: "a", name: TOKEN, parts, metadata: { TOKEN } }];
    const task =
      place === "artifact"
        ? taskIn("COMPLETED", { artifacts })
        : taskIn("", { status: { state: "TASK_STATE_INPUT_REQUIRED", message } });
    const other = await foreign({
      SendMessage: () => (place === "bare Message" ? { message } : { task }),
      GetTask: () => task,
    });
    const running = await startServer([], { gateway: { to: ["other"] }, ...remotes(other.url) });

    const reply = await running.wire.send("go");
    const shown = reply.artifacts?.[0] ?? reply.status?.message ?? reply;
    expect(shown.parts).toEqual(everyKindOfPart("[redacted]"));
    await expectNowhere(running, reply);
  },
);

test("a secret that is streamed a few characters at a time is masked, and again after a restart", async () => {
  const pieces = ["Sent t0k3", "n-x", "yz", "zy, not t0k3"];
  const other = await foreign(
    {
      SendStreamingMessage: (_, call) =>
        void call.emit(snapshot("WORKING"), ...pieces.map((text) => chunk(text)), chunk("!")),
      GetTask: () => snapshot("WORKING", [...pieces, "!"]).task,
      SubscribeToTask(_, call) {
        call.emit(snapshot("WORKING", [...pieces, "!"]), chunk(" t0k3"), status("COMPLETED"));
      },
    },
    STREAMS,
  );
  const first = await startServer([], { gateway: { to: ["other"] }, ...remotes(other.url) });
  const stream = await first.wire.sendStream();
  const last = await stream.until((event) => event.artifactUpdate?.artifact.parts[0].text === "!");

  const running = await first.restart();
  const events = await (await running.wire.replay(last.artifactUpdate.taskId)).all();
  expect(fold(events).artifacts[0].parts).toEqual([{ text: "Sent [redacted], not t0k3! t0k3" }]);
  await expectNowhere(running, events);
});

test("a card and a file that is fetched with the secret are masked", async () => {
  const { url } = await listen(
    createServer(({ method, url: path, headers: { authorization } }, response) => {
      const artifacts = [{ artifactId: "a", parts: [{ url: `${url}/file?key=${TOKEN}` }] }];
      const result = { task: taskIn("COMPLETED", { artifacts }) };
      const card = mockCard(url, { description: authorization, capabilities: {} });
      if (path === `/file?key=${TOKEN}`) response.end(`For ${authorization}`);
      else
        response.end(JSON.stringify(method === "GET" ? card : { jsonrpc: "2.0", id: 1, result }));
    }),
  );
  const running = await startServer([], { gateway: { to: ["other"] }, ...remotes(url) });

  const task = await running.wire.send("go");
  expect(await (await fetch(task.artifacts[0].parts[0].url)).text()).toBe("For Bearer [redacted]");
  await expectNowhere(running, task);
});

test("a short key in the address is masked in a refusal", async () => {
  const other = await foreign({
    SendMessage: () => Promise.reject(rpcError(-32602, `Bad key ${TOKEN}`)),
  });
  const running = await parent({ to: `${other.url}?key=${TOKEN}` });
  await expectNowhere(running, await running.wire.send("go"));
});

async function afterAuthorization(work) {
  const worker = await child(async (task) => {
    const { credential } = await task.authorize("crm", "Sign in");
    await task.artifact("note", `Used ${credential.reveal()}`);
    await work(task);
  });
  const running = await parent({ to: worker.url });
  const { id, status } = await running.wire.send("go");
  await running.wire.supply(id, status.message.metadata["urn:longhaul:question"].name, TOKEN);
  return { running, id };
}

test("a credential that the caller supplied for the child is masked, after a restart too", async () => {
  const { running: first, id } = await afterAuthorization((task) => task.ask("q", "More?"));
  await first.wire.until(id, "INPUT_REQUIRED");
  const running = await first.restart();

  const task = await running.wire.send("no", { taskId: id });
  expect(artifactText(task)).toBe("Used [redacted]");
  await expectNowhere(running, task);
});

test("once that credential has gone with its parent, nothing more is copied from the child", async () => {
  const { running: first, id } = await afterAuthorization((task) => task.ask("q", "More?"));
  await first.wire.until(id, "INPUT_REQUIRED");
  const running = await first.restart();

  await running.wire.cancel(id);
  await untilMirrors(running, id, [{ state: "CANCELED", cancel: { isConfirmed: true } }]);
  await expectNowhere(running);
});

test("a refusal to stop is not quoted once the authorization has gone with its parent", async () => {
  const token = "ghp_0123456789xyzzy";
  let task = taskIn("AUTH_REQUIRED");
  const other = await foreign({
    SendMessage({ message }) {
      if (message.taskId) task = taskIn("INPUT_REQUIRED");
      return { task };
    },
    GetTask: () => task,
    CancelTask: () => Promise.reject(rpcError(-32603, `Busy with ${token}`)),
  });
  const first = await parent({ to: other.url });
  const { id } = await first.wire.send("go");
  await first.wire.send(token, { taskId: id });
  await first.wire.until(id, "INPUT_REQUIRED");
  const running = await first.restart();

  await running.wire.cancel(id);
  await expect.poll(() => running.logs.some(({ problem }) => problem)).toBe(true);
  await expectNowhere(running);
});

test("an authorization in words that repeats an id from the job or the question leaves it in the result", async () => {
  const [order, commit, token] = [randomUUID(), "3ab55ea9c1d04f7e82b6", "ghp_0123456789xyzzy"];
  const worker = await child(async (task) => {
    const { message } = await task.authorize("deploy", `May I deploy ${commit}?`);
    return message.text;
  });
  const running = await parent({ to: worker.url });
  const { id } = await running.wire.send(`Ship ${order}`);

  await running.wire.send(`Deploy ${commit} for ${order} with ${token}`, { taskId: id });
  const task = await running.wire.until(id, "COMPLETED");
  expect(artifactText(task)).toBe(`Deploy ${commit} for ${order} with [redacted]`);
  await expectNowhere(running, task);
});

test("a context that the agent names after its session can be continued", async () => {
  const other = await foreign({
    SendMessage: () => ({ message: { ...agentSays("hello"), contextId: "session-42" } }),
  });
  const remote = { url: other.url, credentials: { "x-session-id": "session-42" } };
  const { wire } = await startServer([], {
    gateway: { to: ["other"] },
    remotes: { other: remote },
  });

  const { contextId } = await wire.send("hi");
  await wire.send("again", { contextId });
  expect(other.calls[1].params.message.contextId).toBe("session-42");
});
