import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { connect } from "longhaul/client";
import { describe, expect, test } from "vitest";
import { forever, gate } from "../support/gate.ts";
import { listen } from "../support/listen.ts";
import { freePort } from "../support/ports.ts";
import { spawnServer } from "../support/process.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { startServer } from "../support/server.ts";
import { freshSqlite } from "../support/stores.ts";
import {
  artifactText,
  fold,
  generationOf,
  stateOf,
  statusText,
  userMessage,
  Wire,
} from "../support/wire.ts";
import { agentSays, child, foreign, taskIn, withText } from "./scene.ts";

const gateway = (to, more = {}, options = {}) =>
  startServer([], { gateway: { to: [to].flat(), ...more }, ...options });
const texts = (task) => task.artifacts.map(({ parts }) => parts.map(({ text }) => text).join(""));

describe("in front of an agent on the official SDK", () => {
  test("`longhaul gateway` survives kill -9, and the agent does the work once", async () => {
    const half = gate();
    let runs = 0;
    const sdk = await startSdkAgent(async ({ status, chunk }) => {
      runs++;
      status("WORKING");
      chunk("a", { append: false });
      await half.pass();
      chunk("b");
      status("COMPLETED");
    });
    const args = [sdk.url, "--store", freshSqlite(), "--lease", "1s"];
    const first = await spawnServer(args, { command: "gateway" });
    const { artifactUpdate } = await (await first.wire.sendStream()).until(
      (event) => event.artifactUpdate,
    );
    await first.kill();
    half.open();

    const { wire } = await spawnServer(args, { command: "gateway" });
    const read = () => wire.get(artifactUpdate.taskId);
    await expect.poll(async () => (await read()).status.state).toBe("TASK_STATE_COMPLETED");
    expect([texts(await read()), runs]).toEqual([["ab"], 1]);
  });

  test("it streams the agent's own artifacts as they come, and a restart repeats none of them", async () => {
    const half = gate();
    const sdk = await startSdkAgent(async ({ status, chunk }) => {
      status("WORKING", "Thinking");
      chunk("a", { append: false });
      await half.pass();
      chunk("b");
      status("COMPLETED", "All done");
    });
    const first = await gateway(sdk.url);
    const before = await first.wire.sendStream();
    const last = await before.until((event) => event.artifactUpdate);
    expect(
      before.events.map((event) => event.statusUpdate && statusText(event.statusUpdate)),
    ).toContain("Thinking");

    await first.server.close();
    half.open();
    const { wire } = await first.restart();
    const after = await (await wire.replay(last.artifactUpdate.taskId, generationOf(last))).all();
    expect(after.flatMap((event) => event.artifactUpdate ?? [])).toMatchObject([
      { append: true, artifact: { parts: [{ text: "b" }] } },
    ]);

    const task = fold([...before.events, ...after]);
    expect([task.artifacts[0].artifactId, texts(task), statusText(task)]).toEqual([
      "out",
      ["ab"],
      "All done",
    ]);
    const [behind] = (await new Wire(`${sdk.url}/rpc`).rpc("ListTasks", {})).tasks;
    expect(JSON.stringify([before.events, after])).not.toMatch(
      new RegExp(`${behind.id}|${behind.contextId}`),
    );
  });

  test("a repeated send makes one task there, and a question passes through with the history kept", async () => {
    let runs = 0;
    const sdk = await startSdkAgent(({ text, isFollowUp, status, chunk }) => {
      if (!isFollowUp) return ++runs && status("INPUT_REQUIRED", "Name?");
      chunk(`Hello ${text}`, { append: false });
      status("COMPLETED");
    });
    const { wire } = await gateway(sdk.url);
    const params = { message: userMessage("hi") };
    const replies = await Promise.all([1, 2, 3].map(() => wire.rpc("SendMessage", params)));
    expect([new Set(replies.map(({ task }) => task.id)).size, runs]).toEqual([1, 1]);

    const done = await wire.send("Ann", { taskId: replies[0].task.id });
    expect([texts(done), done.history.map(({ parts }) => parts[0].text)]).toEqual([
      ["Hello Ann"],
      ["hi", "Name?", "Ann"],
    ]);
  });

  test("a question gains a timeout, which cancels the task there", async () => {
    const sdk = await startSdkAgent(({ status }) => status("INPUT_REQUIRED", "Name?"));
    const { wire } = await gateway(sdk.url, { questionTimeout: 30 });
    expect(statusText(await wire.until((await wire.start()).id, "FAILED"))).toContain(
      "not answered in time",
    );
    expect(
      (await new Wire(`${sdk.url}/rpc`).rpc("ListTasks", {})).tasks.map((task) =>
        stateOf({ task }),
      ),
    ).toEqual(["CANCELED"]);
  });
});

test("a caller's output modes, and the extensions that the agent has, reach the agent", async () => {
  const [known, unknown] = ["https://example.com/known", "https://example.com/unknown"];
  const other = await foreign(
    { SendMessage: () => ({ task: taskIn("WORKING") }), GetTask: () => taskIn("COMPLETED") },
    { capabilities: { extensions: [{ uri: known }, { uri: "urn:longhaul:approval" }] } },
  );
  const { wire } = await gateway(other.url);
  const agent = await connect(wire.url, { extensions: [known, unknown] });
  const offered = agent.card.capabilities.extensions.map(({ uri }) => uri);
  expect(offered).toContain(known);
  expect(offered).not.toContain("urn:longhaul:approval");

  const options = { acceptedOutputModes: ["image/png"], requestMetadata: { a: 1 } };
  await (await agent.send("go", { ...options, extensions: [known] })).result();
  const calls = [...other.callsTo("SendMessage"), ...other.callsTo("GetTask")];
  expect(calls[0].params).toMatchObject({
    message: { extensions: [known] },
    configuration: { acceptedOutputModes: ["image/png"] },
    metadata: { a: 1 },
  });
  expect(calls.map(({ headers }) => headers["a2a-extensions"])).toEqual([known, known]);
});

describe("an agent that only polls", () => {
  test("gains streams and signed webhooks", async () => {
    const posts = [];
    const receiver = await listen(
      createServer(async (request, response) =>
        response.end(`${posts.push({ headers: request.headers, body: await json(request) })}`),
      ),
    );
    let polls = 0;
    const other = await foreign({
      SendMessage: () => ({ task: taskIn("WORKING") }),
      GetTask: () => taskIn(++polls < 3 ? "WORKING" : "COMPLETED", withText("abc".slice(0, polls))),
    });
    const { wire } = await gateway(
      "other",
      {},
      {
        remotes: { other: { url: other.url, pollInterval: 5 } },
        webhooks: { allow: ["127.0.0.1"] },
      },
    );

    const configuration = { taskPushNotificationConfig: { url: receiver.url } };
    const events = await (
      await wire.stream("SendStreamingMessage", { message: userMessage("go"), configuration })
    ).all();
    expect(events.flatMap((event) => event.artifactUpdate?.artifact.parts[0].text ?? [])).toEqual([
      ..."abc",
    ]);
    await expect.poll(() => posts.map(({ body }) => stateOf(body))).toContain("COMPLETED");
    expect(Object.keys(posts[0].headers).join()).toContain("signature");
  });
});

describe("what passes through unchanged", () => {
  test.each(["FAILED", "REJECTED", "CANCELED"])(
    "%s, with its message and artifacts, and no retry",
    async (state) => {
      const status = {
        state: `TASK_STATE_${state}`,
        message: { ...agentSays(""), parts: [{ data: { why: 1 } }] },
      };
      const other = await foreign({
        SendMessage: () => ({ task: taskIn(state, { status, ...withText("partial") }) }),
      });
      const task = await (await gateway(other.url)).wire.send("go");
      expect([stateOf({ task }), task.status.message.parts, task.artifacts]).toEqual([
        state,
        status.message.parts,
        withText("partial").artifacts,
      ]);
      expect(other.count("SendMessage")).toBe(1);
    },
  );

  test("a bare Message, on a stream and for a repeat too, whose context can be continued", async () => {
    const other = await foreign({
      SendMessage: () => ({ message: { ...agentSays("hello"), contextId: "theirs" } }),
    });
    const { wire } = await gateway(other.url);
    const params = {
      message: userMessage("hi", { metadata: { own: 1 } }),
      metadata: { beside: 2 },
    };
    const reply = await wire.rpc("SendMessage", params);
    expect([Object.keys(reply), reply.message.parts, reply.message.taskId]).toEqual([
      ["message"],
      [{ text: "hello" }],
      undefined,
    ]);
    expect(await (await wire.stream("SendStreamingMessage", params)).all()).toEqual([reply]);

    await wire.send("again", { contextId: reply.message.contextId });
    expect(other.calls.map((call) => call.params)).toMatchObject([
      { message: { metadata: { own: 1 } }, metadata: { beside: 2 } },
      { message: { contextId: "theirs" } },
    ]);
  });

  test("a context that the agent first names late in a conversation", async () => {
    let turns = 0;
    const other = await foreign({
      SendMessage: () => ({
        message: { ...agentSays("hello"), contextId: ++turns === 12 ? "theirs" : undefined },
      }),
    });
    const { wire } = await gateway(other.url);
    const say = (contextId) =>
      wire.rpc("SendMessage", { message: userMessage("hi", { contextId }) });
    const { contextId } = (await say(undefined)).message;
    while (turns < 13) await say(contextId);
    expect(other.calls.findIndex(({ params }) => params.message.contextId === "theirs")).toBe(12);
  });

  test.each([false, true])(
    "an agent's withholding of its unfinished artifacts (while the gateway was down: %s)",
    async (wasDown) => {
      const half = gate();
      const agent = await child({
        partialArtifacts: "discard",
        run: (task) =>
          task.step("write", async (step) => {
            await step.artifact("draft").append("half");
            await half.pass();
            throw new Error("No");
          }),
      });
      const first = await gateway(agent.url);
      const stream = await first.wire.sendStream();
      const { taskId } = (await stream.until((event) => event.artifactUpdate)).artifactUpdate;

      if (wasDown) await first.server.close();
      half.open();
      await expect.poll(agent.states).toEqual(["FAILED"]);
      const { wire } = wasDown ? await first.restart() : first;
      expect((await wire.until(taskId, "FAILED")).artifacts).toBeUndefined();
    },
  );

  test("a cancel", async () => {
    const worker = await child(forever);
    const { wire } = await gateway(worker.url);
    await wire.cancel((await wire.start()).id);
    await expect.poll(worker.states).toEqual(["CANCELED"]);
  });
});

test("ids are mapped for each caller, and any other id is refused before the agent hears of it", async () => {
  const worker = await child(({ contextId, input }) => ({
    contextId,
    references: input.message.referenceTaskIds,
    messageId: input.message.messageId,
  }));
  const { wire } = await gateway(
    worker.url,
    {},
    { authenticate: ({ headers }) => ({ id: headers["x-user"] }) },
  );
  const [ann, bob] = ["ann", "bob"].map((user) => wire.with({ "x-user": user }));

  const first = await ann.send("one");
  const second = await ann.send("two", {
    messageId: "1",
    contextId: first.contextId,
    referenceTaskIds: [first.id],
  });
  const [behind] = await worker.tasks();
  expect(second.artifacts[0].parts[0].data).toEqual({
    contextId: behind.contextId,
    references: [behind.id],
    messageId: expect.stringMatching(/^[\da-f-]{36}$/),
  });

  for (const [caller, fields] of [
    [bob, { contextId: first.contextId }],
    [bob, { referenceTaskIds: [first.id] }],
    [ann, { contextId: behind.contextId }],
    [ann, { referenceTaskIds: [behind.id] }],
  ]) {
    await expect(caller.send("x", fields)).rejects.toMatchObject({ code: -32602 });
  }
  await expect(ann.send("x", { taskId: behind.id })).rejects.toMatchObject({ code: -32001 });
  expect(await worker.tasks()).toHaveLength(2);
});

test("an agent that cannot be used fails the task, and its address is not given away", async () => {
  const worker = await child(() => "never");
  const { wire } = await gateway(worker.url);
  await worker.server.close();
  expect(statusText(await wire.send("go"))).toMatch(/- test: could not be reached$/);
});

describe("several agents", () => {
  const named = (name, run, more) => child({ name, run, ...more });

  test("are each served under their own name, with their skills, and from a kept card while one is down", async () => {
    const skills = [{ id: "sum", name: "Sum", description: "Adds", tags: ["maths"] }];
    const [one, two] = [
      await named("Maths", () => "one", { skills }),
      await named("Maths", () => "two"),
    ];
    const first = await gateway([one.url, two.url]);
    await one.server.close();

    const { server, wire } = await first.restart();
    expect(server.agents.map(({ name }) => name)).toEqual(["maths", "maths-2"]);
    expect((await (await wire.http("GET", "/.well-known/agent-card.json")).json()).skills).toEqual(
      skills,
    );
    expect(artifactText(await new Wire(server.agents[1].url).send("go"))).toBe("two");
    await expect(gateway(`http://127.0.0.1:${await freePort()}`)).rejects.toThrow(
      "Cannot read the card of",
    );
  });

  test("can be retried and failed over, and nothing of a failed try is shown", async () => {
    const broken = await named("broken", (task) =>
      task.artifact("junk", "x").then(() => task.fail("No")),
    );
    const { wire } = await gateway([broken.url, (await named("sound", () => "right")).url], {
      mode: "failover",
      retries: 1,
    });
    expect([texts(await wire.send("go")), await broken.states()]).toEqual([
      ["right"],
      ["FAILED", "FAILED"],
    ]);
  });

  test("can all be asked, with their questions gathered into one, answered together or each by name", async () => {
    const asker = async (task) =>
      `${(await task.ask("a", "First?")).text} ${(await task.ask("b", "Second?")).text}`;
    const workers = [
      await named("red", asker),
      await named("blue", asker),
      await named("quiet", () => "no questions"),
    ];
    const first = await gateway(
      workers.map(({ url }) => url),
      { mode: "gather" },
    );

    const { id, status } = await first.wire.send("go");
    expect(status.message.parts.slice(0, 4).map(({ text }) => text)).toEqual([
      "red asks:",
      "First?",
      "blue asks:",
      "First?",
    ]);
    await first.wire.send("same", { taskId: id });

    const { wire } = await first.restart();
    const done = await wire.send([{ data: { red: "r", blue: "b" } }], { taskId: id });
    expect(done.artifacts.map(({ name }) => name)).toEqual([
      "red/result",
      "blue/result",
      "quiet/result",
    ]);
    expect(texts(done)).toEqual(["same r", "same b", "no questions"]);
  });
});

describe("a rule that requires approval", () => {
  const skills = [{ id: "refund", name: "Refund", description: "Pays", tags: ["money"] }];

  test.each(["test", "refund"])("for %s holds the call until a person says yes", async (rule) => {
    const worker = await child({ skills, run: () => "paid" });
    const { wire } = await gateway(worker.url, { approve: [rule] });

    const [refused, approved] = [await wire.send("Pay Bob"), await wire.send("Pay Ann")];
    expect(statusText(refused)).toContain("Pay Bob");
    await expect(wire.send("不要 yes", { taskId: refused.id })).rejects.toMatchObject({
      code: -32602,
    });
    expect(stateOf({ task: await wire.send("No", { taskId: refused.id }) })).toBe("REJECTED");
    expect(await worker.tasks()).toEqual([]);
    expect(artifactText(await wire.send("Yes!", { taskId: approved.id }))).toBe("paid");
  });

  test("and names nothing stops start-up", async () => {
    const worker = await child({ skills, run() {} });
    await expect(gateway(worker.url, { approve: ["refnud"] })).rejects.toThrow('named "refnud"');
  });
});
