import { setImmediate as tick } from "node:timers/promises";
import { AgentEvent } from "@a2a-js/sdk/server";
import { fromExecutor } from "longhaul/sdk";
import { describe, expect, test } from "vitest";
import { operatorOf } from "../operator/scene.ts";
import { forever, gate } from "../support/gate.ts";
import { expectUnbroken, localWebhooks, startHook, startWithHook } from "../support/hook.ts";
import { dumpStore, inspectStore, movableClock, startServer } from "../support/server.ts";
import { artifactText, fold, refusal, stateOf, statusText, userMessage } from "../support/wire.ts";
import { executorOf } from "./publisher.mjs";
import { agentOf, asks, CARD, serveExecutor } from "./scene.ts";

const outcome = (task) => [stateOf({ task }), statusText(task)];

function short({ begin, status, chunk, text }) {
  begin();
  status("WORKING");
  chunk(text, { lastChunk: true });
  status("COMPLETED");
}

/** Writes a chunk, waits at the gate, and finishes. */
const heldAt = (held) => async (turn) => {
  turn.begin();
  turn.chunk("one ");
  await held.pass();
  turn.chunk("two");
  turn.status("COMPLETED");
};

describe("what an executor gains", () => {
  test("a short task takes as many commits as a native agent's", async () => {
    const commitsOf = async (running) =>
      (await inspectStore(running).tasks.get((await running.wire.send("go")).id)).version;
    const native = await commitsOf(await startServer((task) => task.input.text));
    expect(await commitsOf(await serveExecutor(short))).toBe(native);
  });

  test("a repeated send runs it once, whether it made a task or a Message", async () => {
    const calls = [];
    const { wire } = await serveExecutor((turn) => {
      calls.push(turn.text);
      return turn.text === "task" ? short(turn) : turn.reply("Hello");
    });
    for (const kind of ["task", "message"]) {
      const message = userMessage(kind);
      const sends = await Promise.all([1, 2, 3].map(() => wire.rpc("SendMessage", { message })));
      expect(sends.map((sent) => sent[kind].id ?? sent[kind].messageId)).toEqual(
        Array(3).fill(sends[0][kind].id ?? sends[0][kind].messageId),
      );
    }
    expect(calls).toEqual(["task", "message"]);
  });

  test("a stream that was cut resumes with no gap and no repeat", async () => {
    const held = gate();
    const { wire } = await serveExecutor(heldAt(held));
    const first = await wire.sendStream();
    await first.until((event) => event.artifactUpdate);
    first.close();
    held.open();

    const rest = await (await wire.replay(first.events[0].task.id, first.ids.at(-1))).all();
    expectUnbroken([...first.events, ...rest]);
    expect(artifactText(fold([...first.events, ...rest]), "out")).toBe("one two");
  });

  test("a webhook that was down gets every event later", async () => {
    const hook = await startHook(() => 503);
    const { wire } = await serveExecutor(short, {}, localWebhooks());
    await wire.until((await startWithHook(wire, hook)).id, "COMPLETED");
    await hook.asked(1);
    hook.answer = () => 200;

    const events = await hook.until("COMPLETED");
    expectUnbroken(events);
    expect(artifactText(fold(events), "out")).toBe("go");
  });

  test("an operator's retry starts again from the first message", async () => {
    let isBroken = true;
    const beside = [];
    const { wire, server } = await serveExecutor((turn) => {
      beside.push(turn.context.request.metadata?.turn);
      if (turn.context.task && isBroken) throw new Error("Out of film");
      asks("INPUT_REQUIRED")(turn);
    });
    const { id } = await wire.send("go");
    const message = userMessage("Alien", { taskId: id });
    await wire.rpc("SendMessage", { message, metadata: { turn: 2 } });
    const api = operatorOf(server);
    expect((await api.get(`tasks/${id}`)).error.message).toBe("Out of film");

    isBroken = false;
    const { taskId } = await api.post(`tasks/${id}/retry`);
    await wire.until(taskId, "INPUT_REQUIRED");
    expect(outcome(await wire.send("Heat", { taskId }))).toEqual(["COMPLETED", "Got Heat"]);
    expect(beside).toEqual([undefined, 2, undefined, undefined]);
  });

  test("a large file is bytes to the executor, and a link in the log", async () => {
    const raw = Buffer.alloc(4000, "film").toString("base64");
    const { wire } = await serveExecutor(
      ({ context, begin, chunk, status }) => {
        begin();
        chunk([
          { raw: Buffer.from(context.userMessage.parts[0].content.value).toString("base64") },
        ]);
        chunk("after");
        status("COMPLETED");
      },
      {},
      { files: { inlineBytes: 1024 } },
    );
    const [file, text] = (await wire.send([{ raw }])).artifacts[0].parts;
    expect(await (await fetch(file.url)).text()).toBe(atob(raw));
    expect(text).toEqual({ text: "after" });
  });
});

describe("questions", () => {
  test("a parked task holds no lease, and is answered after a restart", async () => {
    const first = await serveExecutor(asks("INPUT_REQUIRED"));
    const { id } = await first.wire.send("go");
    expect(await inspectStore(first).tasks.get(id)).toMatchObject({ holder: null, version: 2 });

    const { wire } = await first.restart();
    expect(outcome(await wire.send("Alien", { taskId: id }))).toEqual(["COMPLETED", "Got Alien"]);
  });

  test.each([
    ["INPUT_REQUIRED", "Timed out: no answer came within 2 hours"],
    ["AUTH_REQUIRED", "Timed out: no authorization came within 1 hour"],
  ])("%s ends at its deadline, and the executor is told", async (state, reason) => {
    const clock = movableClock();
    const timeouts = { inputTimeout: "2h", authTimeout: "1h" };
    const { wire, cancelled } = await serveExecutor(asks(state), timeouts, { clock });
    const { id } = await wire.send("go");
    clock.advance(3 * 3600_000);
    expect(statusText(await wire.until(id, "FAILED"))).toBe(reason);
    expect(cancelled).toEqual([id]);
  });

  test.each([
    ["a message", (wire, taskId, token) => wire.send(token, { taskId })],
    ["a credential", (wire, taskId, token) => wire.supply(taskId, "question-1", token)],
  ])("a token sent as %s reaches the executor, and no log", async (_, give) => {
    const token = "token-0123456789abcdef";
    let received = "";
    const running = await serveExecutor((turn) => {
      if (!turn.context.task) return asks("AUTH_REQUIRED")(turn);
      received = turn.text;
      throw new Error(`${turn.text} was refused`);
    });
    const { id } = await running.wire.send("go");
    await give(running.wire, id, token);
    await running.wire.until(id, "FAILED");

    expect(received).toBe(token);
    expect((await dumpStore(running)) + JSON.stringify(running.logs)).not.toContain(token);
  });

  test("a data part that holds null reaches the executor, and outlasts a question", async () => {
    const { wire } = await serveExecutor(({ context, begin, bus, status }) => {
      begin();
      if (context.task) return status("COMPLETED");
      const artifact = { artifactId: "echo", parts: context.userMessage.parts };
      bus.publish(AgentEvent.artifactUpdate({ artifact }));
      status("INPUT_REQUIRED", "Well?");
    });
    const { id } = await wire.send([{ data: null }]);
    expect(await wire.send("yes", { taskId: id })).toMatchObject({
      status: { state: "TASK_STATE_COMPLETED" },
      artifacts: [{ parts: [{ data: null }] }],
    });
  });

  test("a Message in reply to a follow-up leaves the task waiting", async () => {
    const { wire } = await serveExecutor((turn) =>
      turn.text === "what?" ? turn.reply("A film's name") : asks("INPUT_REQUIRED")(turn),
    );
    const ids = { taskId: (await wire.send("go")).id };
    expect(outcome(await wire.send("what?", ids))).toEqual(["INPUT_REQUIRED", "A film's name"]);
    expect(outcome(await wire.send("Heat", ids))).toEqual(["COMPLETED", "Got Heat"]);
  });
});

describe("cancel", () => {
  test("a running executor is told once, and what it goes on to publish is dropped", async () => {
    const held = gate();
    const { wire, cancelled } = await serveExecutor(heldAt(held));
    const { id } = await wire.start();
    await wire.cancel(id);
    await expect.poll(() => cancelled).toEqual([id]);
    held.open();

    const task = await wire.get(id);
    expect([stateOf({ task }), artifactText(task, "out")]).toEqual(["CANCELED", "one "]);
  });

  test("it is told of a parked task, even after a restart, and may throw", async () => {
    const executor = executorOf(asks("INPUT_REQUIRED"), () => Promise.reject(new Error("No")));
    const first = await startServer(agentOf(executor));
    const { id } = await first.wire.send("go");
    const { wire, logs } = await first.restart();

    expect(stateOf({ task: await wire.cancel(id) })).toBe("CANCELED");
    expect(executor.cancelled).toEqual([id]);
    expect(logs.map(({ msg }) => msg)).toContain("cancelTask threw");
  });
});

describe("an executor that misbehaves", () => {
  test("what it throws is logged and not shown, and its artifacts stay", async () => {
    const { wire, logs, cancelled } = await serveExecutor(({ chunk }) => {
      chunk("half");
      throw new Error("password=hunter2");
    });
    const task = await wire.send("go");
    expect(outcome(task)).toEqual(["FAILED", "The agent failed with an internal error"]);
    expect(artifactText(task, "out")).toBe("half");
    expect(JSON.stringify(logs)).toContain("hunter2");
    expect(cancelled).toEqual([]);
  });

  test("one that returns early is heard when it publishes later", async () => {
    const held = gate();
    const { wire } = await serveExecutor((turn) => void heldAt(held)(turn));
    const { id } = await wire.start();
    held.open();
    expect(artifactText(await wire.until(id, "COMPLETED"), "out")).toBe("one two");
  });

  test.each([
    ["returns", { quietTimeout: 20 }, () => {}, /without giving the task a final state/],
    ["calls finished()", {}, ({ bus }) => bus.finished(), /without giving the task a final state/],
    ["hangs", { stallTimeout: 20 }, forever, /stalled: no event for 20 ms/],
  ])("one that %s with no final state fails its task", async (_, options, then, reason) => {
    const { wire } = await serveExecutor((turn) => turn.begin() ?? then(turn), options);
    expect(outcome(await wire.send("go"))).toEqual(["FAILED", expect.stringMatching(reason)]);
  });

  const chunkOf = (part) =>
    AgentEvent.artifactUpdate({ artifact: { artifactId: "a", parts: [part] } });
  const content = ($case, value) => chunkOf({ content: { $case, value } });
  test.each([
    ["Invalid kind: needs to come from AgentEvent", { kind: "status-update" }],
    ["of @a2a-js/sdk 1.x", { kind: "message", parts: [{ kind: "text", text: "0.3" }] }],
    ["Invalid data.status: is required", AgentEvent.statusUpdate({})],
    [
      "Invalid data.status.state: must be a task",
      AgentEvent.statusUpdate({ status: { state: 42 } }),
    ],
    ["Invalid data.taskId", AgentEvent.statusUpdate({ taskId: "other", status: { state: 3 } })],
    ["Invalid data.artifact.artifactId", AgentEvent.artifactUpdate({ artifact: { parts: [] } })],
    ["Invalid data.artifact.parts[0].content: needs a $case", chunkOf({ text: "wire form" })],
    ["parts[0].content.value: must be a Buffer", content("raw", "AAEC")],
    ['Invalid "budget": cannot be written as JSON', content("data", { budget: 1n })],
    ["over the limit of 2000 bytes (limits.eventBytes)", content("text", "x".repeat(2000))],
  ])("a bad event fails the task: %s", async (reason, event) => {
    const { wire, cancelled } = await serveExecutor(
      ({ begin, bus, status }) => {
        begin();
        bus.publish(event);
        status("COMPLETED");
      },
      {},
      { limits: { eventBytes: 2000 } },
    );
    const task = await wire.send("go");
    expect(outcome(task)).toEqual(["FAILED", expect.stringContaining(reason)]);
    expect(cancelled).toEqual([task.id]);
  });

  test("a task id that it made up is replaced", async () => {
    const { wire } = await serveExecutor(({ begin, bus }) => {
      begin({ id: "mine" });
      bus.publish(AgentEvent.statusUpdate({ taskId: "mine", status: { state: 3 } }));
    });
    expect(stateOf({ task: await wire.get((await wire.send("go")).id) })).toBe("COMPLETED");
  });

  test("a caller's metadata that it copies to the task cannot write Longhaul's own keys", async () => {
    const { wire } = await serveExecutor(({ context, begin, status }) => {
      begin({ metadata: context.userMessage.metadata });
      status("COMPLETED");
    });
    const metadata = { a: 1, "urn:longhaul:answer": userMessage("x"), generation: 99 };
    const task = await wire.send("go", { metadata });
    expect([task.metadata, task.history.length]).toEqual([{ a: 1, generation: 3 }, 1]);
  });

  test("nor is it shown them, in its own task or one that is referred to", async () => {
    const seen = [];
    const { wire } = await serveExecutor((turn) => {
      const { task, referenceTasks = [] } = turn.context;
      seen.push(...[task ?? [], referenceTasks].flat().map(({ metadata }) => metadata));
      turn.begin({ metadata: { a: 1 } });
      turn.status(task ? "COMPLETED" : "INPUT_REQUIRED", "Well?");
    });
    const { id } = await wire.send("go");
    await wire.send("yes", { taskId: id });
    await wire.send("again", { referenceTaskIds: [id] });
    expect(seen).toEqual([{ a: 1 }, { a: 1 }]);
  });

  const flood = ({ begin, chunk, status }) => {
    begin();
    for (let index = 0; index < 10_000; index++) chunk(`${index},`);
    status("COMPLETED");
  };

  test("a synchronous flood is stored whole, in rows of bounded size", async () => {
    const { wire, adapter } = await serveExecutor(flood);
    const text = Array.from({ length: 10_000 }, (_, index) => `${index},`).join("");
    expect(artifactText(await wire.send("go"), "out")).toBe(text);
    const rows = await adapter.db.selectFrom("events").select("size").execute();
    expect(Math.max(...rows.map(({ size }) => size))).toBeLessThan(300_000);
  });

  test("a flood past the backlog's limit fails, and names the limit", async () => {
    const { wire } = await serveExecutor(flood, { backlogBytes: 10_000 });
    expect(outcome(await wire.send("go"))).toEqual([
      "FAILED",
      expect.stringContaining("(backlogBytes)"),
    ]);
  });
});

describe("a clean shutdown", () => {
  test("lets a running executor finish, and takes no new work", async () => {
    const held = gate();
    const first = await serveExecutor(heldAt(held), { shutdownGrace: "1m" });
    const { id } = await first.wire.start();
    const restarted = first.restart();
    expect((await refusal(first.wire.send("go"))).message).toMatch("shutting down");
    held.open();
    expect(artifactText(await (await restarted).wire.until(id, "COMPLETED"), "out")).toBe(
      "one two",
    );
  });

  test("fails one that outlasts the grace, with that reason", async () => {
    const first = await serveExecutor(heldAt(gate()));
    const { id } = await first.wire.start();
    const { wire } = await first.restart();
    expect(outcome(await wire.get(id))).toEqual(["FAILED", expect.stringMatching(/shut down/)]);
    expect(first.cancelled).toEqual([id]);
  });

  test("hands on one that is safe to run again", async () => {
    const held = gate();
    const first = await serveExecutor(heldAt(held), { afterCrash: "rerun" });
    const { id } = await first.wire.start();
    const { wire } = await first.restart();
    held.open();
    const task = await wire.until(id, "COMPLETED");
    expect(task.artifacts).toEqual([
      { artifactId: "out", name: "out", parts: [{ text: "one two" }] },
    ]);
    expect(first.cancelled).toEqual([]);
  });
});

describe("callers", () => {
  const authenticate = ({ headers }) => ({ id: headers["x-user"], tenant: "acme", role: "critic" });
  const as = (wire, user) => wire.with({ "x-user": user });

  test("the context has the user and tenant, and only their own referenced tasks", async () => {
    const seen = [];
    const run = (turn) => seen.push(turn.context) && short(turn);
    const { wire } = await serveExecutor(run, {}, { authenticate });
    const [own, other] = [await as(wire, "ann").send("a"), await as(wire, "bob").send("b")];
    await as(wire, "ann").send("c", { referenceTaskIds: [other.id, own.id, "un\0known"] });

    const { context, referenceTasks } = seen[2];
    expect(context.user).toMatchObject({ isAuthenticated: true, userName: "ann", role: "critic" });
    expect(context.tenant).toBe("acme");
    expect(referenceTasks.map(({ id }) => id)).toEqual([own.id]);
  });

  test("naming a tenant does not make an anonymous caller a user", async () => {
    const { wire } = await serveExecutor(({ context: { context }, reply }) =>
      reply([{ data: [context.tenant, context.user.isAuthenticated] }]),
    );
    const { message } = await wire.rpc("SendMessage", {
      tenant: "acme",
      message: userMessage("a"),
    });
    expect(message.parts).toEqual([{ data: ["acme", false] }]);
  });

  test("the user may be of the author's own class", async () => {
    class Critic {}
    const run = ({ context, reply }) => reply(`${context.context.user instanceof Critic}`);
    const { wire } = await serveExecutor(run, { user: () => new Critic() }, { authenticate });
    expect((await as(wire, "ann").send("go")).parts).toEqual([{ text: "true" }]);
  });

  test("too many references are refused", async () => {
    const { wire } = await serveExecutor(short);
    const referenceTaskIds = Array.from({ length: 101 }, (_, index) => `${index}`);
    const { field } = await refusal(wire.send("go", { referenceTaskIds }));
    expect(field).toBe("message.referenceTaskIds");
  });

  test("a card that requires authentication is not served without any", async () => {
    const card = { securityRequirements: [{ schemes: { bearer: { list: [] } } }] };
    await expect(serveExecutor(short, {}, {}, card)).rejects.toThrow("requires authentication");
    await serveExecutor(short, {}, { authenticate }, card);
  });
});

describe("the card", () => {
  const executor = executorOf(tick);

  test("keeps its name and fields, at an address that is safe in a URL", async () => {
    const skill = { id: "find", name: "Find", description: "Finds films", tags: ["film"] };
    const { server, wire } = await serveExecutor(short, undefined, undefined, {
      provider: { organization: "", url: "" },
      documentationUrl: "",
      defaultInputModes: ["text"],
      skills: [{ ...skill, examples: [], securityRequirements: [] }],
    });
    expect(server.agents[0].url).toBe(`${server.url}/agents/movie-agent`);
    const card = await (await wire.http("GET", "/.well-known/agent-card.json")).json();
    expect(card).toMatchObject({ ...CARD, defaultInputModes: ["text"], skills: [skill] });
  });

  test.each([
    ["Café / Finder (β)", "cafe-finder"],
    ["../up", "up"],
    ["电影", "agent"],
    ["a".repeat(80), "a".repeat(64)],
  ])("%s is addressed as %s", (name, address) => {
    expect(fromExecutor(executor, { name }).name).toBe(address);
  });

  test.each([
    ["Give an instance of an AgentExecutor", [class {}, CARD]],
    ['"cancelTask" for the executor', [{ execute() {} }, CARD]],
    ['"skills[0].id" for the card', [executor, { ...CARD, skills: [{}] }]],
    ['"afterCrash" for fromExecutor', [executor, CARD, { afterCrash: true }]],
    ['"name" for fromExecutor', [executor, CARD, { name: "a b" }]],
  ])("a mistake is named: %s", (message, given) => {
    expect(() => fromExecutor(...given)).toThrow(message);
  });
});
