import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { connect, RemoteError, reattach } from "longhaul/client";
import { describe, expect, test } from "vitest";
import { startCuttingProxy } from "../support/cutting-proxy.ts";
import { forever, gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import { freePort } from "../support/ports.ts";
import { failure, QUICK, readAll } from "../support/reader.ts";
import { startServer } from "../support/server.ts";
import { fold } from "../support/wire.ts";

const write = (task, body, options) =>
  task.step("write", (step) => body(step.artifact("out"), step), options);

const askTwice = async (task) => {
  const first = await task.ask("first", "One?");
  const second = await task.ask("second", "Two?");
  return `${first.text} ${second.text}`;
};

describe.each(["JSONRPC", "HTTP+JSON"])("against a Longhaul server on %s", (binding) => {
  async function start(agent, options = {}, serverOptions = {}) {
    const running = await startServer(agent, serverOptions);
    const proxy = await startCuttingProxy(running.server.url);
    const remote = await connect(proxy.url, { ...QUICK, binding, ...options });
    expect(remote.endpoint.protocolBinding).toBe(binding);
    return { ...running, proxy, agent: remote };
  }

  test.each([true, false])("the events fold into the task (stream: %s)", async (stream) => {
    const { agent, wire } = await start(
      async (task) => {
        await write(task, async (out) => {
          for (const word of ["a", "é", "😀"]) await out.append(word);
        });
        return { score: 1 };
      },
      { stream },
    );
    const handle = await agent.send("go");
    const { texts, events, states } = await readAll(handle);

    const { artifacts, status } = await wire.get(handle.id);
    expect(texts.out).toBe("aé😀");
    expect(states.at(-1)).toBe("COMPLETED");
    expect(handle.task).toMatchObject({ artifacts, status });
    expect(fold(events).artifacts).toEqual(artifacts);
    expect(await handle.result()).toMatchObject({ text: "aé😀", data: { score: 1 } });
  });

  test("a bare Message is a result with no task", async () => {
    const { agent } = await start({ run: forever, reply: ({ text }) => `You said ${text}` });
    const handle = await agent.send("hi");

    expect(handle.id).toBeUndefined();
    expect((await readAll(handle)).updates).toMatchObject([{ type: "message" }]);
    expect(await handle.result()).toMatchObject({ text: "You said hi" });
    expect((await failure(handle.cancel())).code).toBe("NOT_APPLICABLE");
  });

  test.each([
    ["fail", "TASK_FAILED"],
    ["reject", "TASK_REJECTED"],
  ])("task.%s is thrown with its reason and its task", async (ending, code) => {
    const { agent } = await start(async (task) => task[ending]("No paper"));
    const handle = await agent.send("go");
    const error = await failure(handle.result());
    expect(error).toMatchObject({ code, taskId: handle.id, task: { id: handle.id } });
    expect(error.message).toContain("No paper");
  });

  test("A3, A5: what was missed while cut off is replayed once, though the task ended", async () => {
    const held = gate();
    const { agent, proxy, wire } = await start((task) =>
      write(task, async (out, step) => {
        await out.append("a");
        await held.pass();
        for (const text of ["1", "2", "3"]) await step.progress(text);
        await out.append("b");
      }),
    );
    const handle = await agent.send("go");
    const seen = await readAll(handle, async ({ text, state }) => {
      if (text === "a") {
        proxy.isDown = true;
        proxy.cut();
      } else if (state === "reconnecting") {
        held.open();
        await wire.until(handle.id, "COMPLETED");
        proxy.isDown = false;
      }
    });

    expect(seen).toMatchObject({ pieces: ["a", "b"], said: ["1", "2", "3"] });
    expect(seen.connections).toEqual(["reconnecting", "streaming"]);
  });

  test("a restart of the server in mid-artifact shows as a replacement", async () => {
    let runs = 0;
    const { agent, restart } = await start(
      (task) =>
        write(task, async (out) => {
          await out.append(`try ${++runs}`);
          if (runs === 1) await forever();
        }),
      {},
      { port: await freePort() },
    );
    const handle = await agent.send("go");
    const seen = await readAll(handle, async ({ text }) => {
      if (text === "try 1") await restart();
    });
    expect(seen).toMatchObject({ texts: { out: "try 2" }, replacements: 1 });
  });

  test.each([true, false])("withheld artifacts are withdrawn (stream: %s)", async (stream) => {
    const run = (task) => write(task, (out) => out.append("half").then(forever));
    const { agent, wire } = await start({ run, partialArtifacts: "discard" }, { stream });
    const handle = await agent.send("go");
    const { updates, events } = await readAll(handle, async ({ text }) => {
      if (text === "half") await wire.cancel(handle.id);
    });

    expect(updates.at(-1).withdrawn).toEqual(["out"]);
    expect([handle.task.artifacts, fold(events).artifacts]).toEqual([undefined, undefined]);
  });

  test.each([true, false])("G4: a loop answers each question (stream: %s)", async (stream) => {
    const { agent } = await start(askTwice, { stream });
    const handle = await agent.send("go");
    const { said } = await readAll(handle, async ({ question }) => {
      if (question) await handle.reply(`${question.name}!`);
    });
    expect(said).toEqual(["One?", "Two?"]);
    expect((await handle.result()).text).toBe("first! second!");
  });

  test("G1: attaching by id shows the question, and a send with the id answers it", async () => {
    const { agent, wire } = await start(askTwice);
    const { id } = await wire.send("go");
    expect((await (await agent.attach(id)).result()).question).toMatchObject({ text: "One?" });

    const handle = await agent.send("x", { taskId: id });
    expect((await handle.result()).question).toMatchObject({ name: "second", needs: "input" });
  });

  test("H1: a repeat of an answer does not answer the next question", async () => {
    const { agent, wire } = await start(askTwice);
    const options = { taskId: (await wire.send("go")).id, messageId: crypto.randomUUID() };
    for (const _ of ["sent", "repeated"]) {
      expect((await (await agent.send("x", options)).result()).question.name).toBe("second");
    }
    const misplaced = agent.send("y", { taskId: options.taskId, contextId: "another" });
    expect((await failure(misplaced)).field).toBe("message.contextId");
  });

  test("an answer to a question that has gone is refused, and the new one is shown", async () => {
    const { agent, wire } = await start(askTwice);
    const handle = await agent.send("go");
    await handle.result();
    await wire.send("from elsewhere", { taskId: handle.id });

    const error = await failure(handle.reply("stale"));
    expect(error).toMatchObject({ code: "UNSUPPORTED_OPERATION", taskId: handle.id });
    expect((await handle.result()).question.name).toBe("second");
    await handle.reply("fresh");
    expect((await handle.result()).text).toBe("from elsewhere fresh");
  });

  test("a wait to the end goes through questions that are answered beside it", async () => {
    const { agent, wire } = await start(askTwice);
    const handle = await agent.send("go");
    const result = handle.result({ untilEnd: true });
    await wire.until(handle.id, "INPUT_REQUIRED");
    await handle.reply("here", { question: "first" });
    await wire.until(handle.id, "INPUT_REQUIRED");
    await wire.send("there", { taskId: handle.id });
    expect((await result).text).toBe("here there");
  });

  const needsKey = async (task) => (await task.authorize("key", "Key?")).credential.reveal().length;

  test("authorize supplies the credential that was asked for", async () => {
    const { agent } = await start(needsKey);
    const handle = await agent.send("go");
    expect((await handle.result()).question).toMatchObject({ needs: "authorization" });
    await handle.authorize("secret");
    expect((await handle.result()).data).toBe(6);
  });

  test("a credential whose receipt was lost is not reported as refused", async () => {
    let posts = 0;
    const lossy = async (url, init) => {
      const response = await fetch(url, init);
      if (url.includes("/credentials/") && ++posts === 1) throw new TypeError("fetch failed");
      return response;
    };
    const { agent } = await start(needsKey, { fetch: lossy });
    const handle = await agent.send("go");
    await handle.result();
    await handle.authorize("secret");
    expect([(await handle.result()).data, posts]).toEqual([6, 2]);
  });

  test("G3: a loop watches on while the credential comes by another way", async () => {
    const { agent, wire } = await start(needsKey);
    const handle = await agent.send("go");
    const { states } = await readAll(handle, async ({ question }) => {
      if (question)
        await wire.http("POST", `/tasks/${handle.id}/credentials/key`, { credential: "x" });
    });
    expect(states).toContain("AUTH_REQUIRED");
    expect(states.at(-1)).toBe("COMPLETED");
  });

  test("D4: two cancels at once both report CANCELED, and so does a wait", async () => {
    const { agent } = await start(forever);
    const handle = await agent.send("go");
    const waiting = failure(handle.result());
    const tasks = await Promise.all([
      handle.cancel({ reason: "Enough" }),
      agent.cancel(handle.id, { reason: "Enough" }),
    ]);

    expect(tasks.map(({ status }) => status.state)).toEqual(Array(2).fill("TASK_STATE_CANCELED"));
    expect(await waiting).toMatchObject({
      code: "TASK_CANCELED",
      message: expect.stringContaining("Enough"),
    });
  });

  test("D1: a cancel that lost to completion says so", async () => {
    const { agent, wire } = await start(async () => "done");
    const handle = await agent.send("go");
    await wire.until(handle.id, "COMPLETED");
    expect((await failure(handle.cancel())).code).toBe("TASK_NOT_CANCELABLE");
    expect((await handle.result()).text).toBe("done");
  });

  test("J5: a timeout carries the id, and the task goes on to its result", async () => {
    const held = gate();
    const { agent } = await start((task) =>
      task.step("wait", () => held.pass().then(() => "late")),
    );
    const handle = await agent.send("go");

    const timeout = { code: "TIMEOUT", taskId: handle.id };
    expect(await failure(handle.result({ timeout: 20 }))).toMatchObject(timeout);
    expect(await failure(readAll(handle.updates({ timeout: "20ms" })))).toMatchObject(timeout);
    expect((await failure(handle.result({ signal: AbortSignal.abort() }))).name).toBe("AbortError");
    held.open();
    expect((await handle.result({ timeout: "90 days" })).text).toBe("late");
  });

  test("H1: a send whose response is lost is sent again, and runs once", async () => {
    let runs = 0;
    let losses = 6;
    const lossy = async (url, init) => {
      const response = await fetch(url, init);
      if (init.method === "GET" || losses-- <= 0) return response;
      await response.body.cancel();
      throw new TypeError("fetch failed");
    };
    const { agent } = await start(async () => `run ${++runs}`, { fetch: lossy });
    const handle = await agent.send("go");

    expect((await readAll(handle)).pieces).toEqual(["run 1"]);
    expect((await agent.listTasks()).totalSize).toBe(1);
  });

  test("a saved handle carries on from the last update read, not the last received", async () => {
    const { agent, wire } = await start((task) =>
      write(task, async (out) => {
        for (const letter of "abcd") await out.append(letter);
      }),
    );
    const handle = await agent.send("go");
    await wire.until(handle.id, "COMPLETED");
    await readAll(handle, ({ text }) => text === "b");

    const again = await reattach(JSON.parse(JSON.stringify(handle.save())), { binding });
    expect((await readAll(again)).pieces).toEqual(["c", "d"]);
    expect((await again.result()).text).toBe("abcd");
    expect((await readAll(handle)).pieces.join("")).toBe("cd");
  });

  test("a large file comes as a link, and is downloaded whole", async () => {
    const bytes = randomBytes(600_000);
    const { agent } = await start(async () => bytes);
    const { files } = await (await agent.send("go")).result();
    expect(files).toMatchObject([{ url: expect.stringContaining("signature=") }]);

    const download = await agent.download(files[0]);
    expect(download.size).toBe(bytes.length);
    expect((await buffer(download)).equals(bytes)).toBe(true);
  });

  test("push configs are made inline and apart, read, listed and deleted", async () => {
    const { url } = await listen(createServer((_, response) => response.end()));
    const { agent } = await start(forever, {}, { webhooks: { allow: [new URL(url).host] } });
    const { id: taskId } = await agent.send("go", {
      pushConfig: { id: "inline", url },
      stream: false,
    });

    const { id } = await agent.createPushConfig({ taskId, url });
    expect(await agent.getPushConfig({ taskId, id })).toMatchObject({ id, taskId });
    expect((await agent.listPushConfigs({ taskId })).configs).toHaveLength(2);
    await agent.deletePushConfig({ taskId, id });
    expect((await agent.listPushConfigs({ taskId })).configs).toMatchObject([{ id: "inline" }]);
  });

  test("tasks are listed through their pages, and refusals are typed", async () => {
    const { agent, wire } = await start(async () => "done");
    const made = await Promise.all([1, 2, 3].map(() => wire.send("go")));
    const listed = [];
    for await (const { id } of agent.tasks({ pageSize: 2, status: "TASK_STATE_COMPLETED" }))
      listed.push(id);
    expect(listed.sort()).toEqual(made.map(({ id }) => id).sort());

    const missing = await failure(agent.attach("no/such:task?"));
    expect(missing).toBeInstanceOf(RemoteError);
    expect(missing.code).toBe("TASK_NOT_FOUND");
    expect((await failure(agent.cancel("unknown"))).code).toBe("TASK_NOT_FOUND");
    const invalid = await failure(agent.listTasks({ pageSize: -1 }));
    expect(invalid).toMatchObject({ code: "INVALID_PARAMS", field: "pageSize" });
  });

  test("a credentials function is asked to refresh after a 401", async () => {
    const authenticate = ({ headers }) =>
      headers.authorization === "Bearer new" ? { id: "caller" } : undefined;
    let token = "old";
    const credentials = ({ refresh }) => (refresh ? (token = "new") : token);
    const { agent, proxy } = await start(
      async (task) => task.caller.id,
      { credentials },
      { authenticate },
    );
    expect((await (await agent.send("go")).result()).text).toBe("caller");

    const stranger = await connect(proxy.url, { binding, credentials: () => "wrong" });
    expect(await failure(stranger.send("go"))).toMatchObject({
      code: "UNAUTHENTICATED",
      status: 401,
    });
  });
});
