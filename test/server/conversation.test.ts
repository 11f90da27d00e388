import { expect, test } from "vitest";
import { z } from "zod";
import { artifactText, fold, refusal, stateOf, statusText, userMessage } from "../support/wire.ts";
import { askOnce, askTwice, echo, hang, overEachBinding, said, state } from "./scene.ts";

const QUESTION = "urn:longhaul:question";
const TOKEN = "token-0123456789abcdef";

async function signIn(task) {
  const { credential, message } = await task.authorize("crm/eu", "Sign in");
  return (credential?.reveal() ?? message.text) === TOKEN ? "signed in" : "wrong token";
}

overEachBinding((start) => {
  test("a send blocks unless it is asked to return at once", async () => {
    const { wire } = await start((task) => (task.input.text === "hang" ? hang(task) : "done"));
    expect(state(await wire.send("go"))).toBe("COMPLETED");
    expect(["SUBMITTED", "WORKING"]).toContain(state(await wire.start("hang")));
  });

  test.each([
    ["REJECTED", (task) => task.reject("Not mine")],
    ["FAILED", (task) => task.fail("Not mine")],
  ])("a task ends as %s with the reason that was meant for the caller", async (ending, run) => {
    const task = await (await start(run)).wire.send("go");
    expect([state(task), statusText(task)]).toEqual([ending, "Not mine"]);
  });

  test("F1, F2, G2: every turn is kept in order, and a question is shown once", async () => {
    const { wire } = await start(askTwice);
    const first = await wire.send("go");
    expect([state(first), statusText(first), said(first)]).toEqual([
      "INPUT_REQUIRED",
      "First?",
      ["go"],
    ]);

    const second = await wire.send("a", { taskId: first.id });
    expect([statusText(second), said(second)]).toEqual(["Second?", ["go", "First?", "a"]]);

    const last = await wire.send("b", { taskId: first.id });
    expect(said(last)).toEqual(["go", "First?", "a", "Second?", "b"]);
    for (const message of last.history) {
      expect(message).toMatchObject({ taskId: first.id, contextId: first.contextId });
    }
    expect(await wire.get(first.id)).toEqual(last);
  });

  test("F3: historyLength keeps the last messages, on every method that takes it", async () => {
    const { wire } = await start(askTwice);
    const { id } = await wire.send("go");
    await wire.send("a", { taskId: id });
    const message = userMessage("b", { taskId: id });
    await wire.rpc("SendMessage", { message });

    const all = ["go", "First?", "a", "Second?", "b"];
    const cases = [[0], [-1], [2, all.slice(3)], [99, all], [undefined, all]];
    for (const [historyLength, expected] of cases) {
      const send = { message, configuration: { historyLength } };
      const tasks = [
        await wire.rpc("GetTask", { id, historyLength }),
        (await wire.list({ historyLength })).tasks[0],
        (await wire.rpc("SendMessage", send)).task,
        fold(await (await wire.stream("SendStreamingMessage", send)).all()),
      ];
      expect(tasks.map(said)).toEqual(Array(4).fill(expected));
    }
  });

  test("F3: a new task's stream honours historyLength and misses no event", async () => {
    const { wire } = await start(echo);
    const send = { message: userMessage("go"), configuration: { historyLength: 0 } };
    const stream = await wire.stream("SendStreamingMessage", send);
    expect((await stream.all())[0].task).not.toHaveProperty("history");
    expect(stream.ids).toEqual(["1", "2", "3", "4"]);
  });

  test.each([
    ["no required extension", { "a2a-extensions": "urn:other" }, {}, "EXTENSION_SUPPORT_REQUIRED"],
    ["another contextId", {}, { contextId: "other" }, "INVALID_PARAMS"],
    ["another question's name", {}, { metadata: { [QUESTION]: "old" } }, "UNSUPPORTED_OPERATION"],
    ["a value outside the schema", {}, { parts: [{ text: "XXL" }] }, "INVALID_PARAMS"],
  ])("F4: an answer with %s is refused and the question stays", async (_, headers, fields, why) => {
    const started = await start({
      extensions: [{ uri: "urn:must", required: true }],
      run: async (task) => (await task.ask("size", "Size?", { schema: z.enum(["S", "M"]) })).data,
    });
    const wire = started.wire.with({ "a2a-extensions": "urn:other, urn:must" });
    const task = await wire.send("go");

    const error = await refusal(wire.with(headers).send("S", { taskId: task.id, ...fields }));
    expect(error.reason).toBe(why);
    expect(await wire.get(task.id)).toEqual(task);
    const answer = { taskId: task.id, metadata: { [QUESTION]: "size" } };
    expect(artifactText(await wire.send("M", answer))).toBe("M");
  });

  test("F4: a message to a task that asks nothing is refused and not stored", async () => {
    const { wire } = await start(hang);
    const task = await wire.until((await wire.start()).id, "WORKING");
    const error = await refusal(wire.send("also", { taskId: task.id }));
    expect(error).toMatchObject({ reason: "UNSUPPORTED_OPERATION", taskId: task.id });
    expect(await wire.get(task.id)).toEqual(task);
  });

  test("G1: after a restart, a subscriber to a parked task is shown the question", async () => {
    const first = await start(askOnce);
    const parked = await first.wire.send("go");
    const { wire } = await first.restart();

    const stream = await wire.subscribe(parked.id);
    expect(await stream.next()).toEqual({ task: parked });
    expect(parked.status.message.metadata[QUESTION]).toEqual({
      name: "colour",
      expiresAt: new Date(Date.parse(parked.status.timestamp) + 24 * 3_600_000).toISOString(),
    });
    await wire.send("red", { taskId: parked.id });
    expect(artifactText(fold(await stream.all()))).toBe("red");
  });

  test("G3: a stream stays open while the credential comes by another route", async () => {
    const { wire, logs } = await start(signIn);
    const stream = await wire.sendStream();
    const asked = await stream.until((event) => stateOf(event) === "AUTH_REQUIRED");
    const supplied = await wire.supply(asked.statusUpdate.taskId, "crm/eu", TOKEN);

    expect(state(supplied)).toBe("WORKING");
    const events = await stream.all();
    expect(artifactText(fold(events))).toBe("signed in");
    expect(JSON.stringify([events, supplied, logs])).not.toContain(TOKEN);
  });

  test("G3: a token that is pasted into an answer is never shown again", async () => {
    const { wire, logs } = await start(signIn);
    const asked = await wire.send("go");
    expect(state(asked)).toBe("AUTH_REQUIRED");

    const task = await wire.send(TOKEN, { taskId: asked.id, metadata: { note: TOKEN } });
    expect([artifactText(task), said(task).at(-1)]).toEqual(["signed in", "[redacted]"]);
    const events = await (await wire.replay(task.id)).all();
    expect(JSON.stringify([events, task, logs])).not.toContain(TOKEN);
  });

  test("a credential is refused unless that very one is being asked for", async () => {
    const { wire } = await start((task) => (task.input.text === "ask" ? askOnce : signIn)(task));
    const [{ id }, question] = [await wire.send("go"), await wire.send("ask")];
    const reason = async (...args) => (await refusal(wire.supply(...args))).reason;

    expect(await reason("unknown", "crm/eu", TOKEN)).toBe("TASK_NOT_FOUND");
    expect(await reason(id, "other", TOKEN)).toBe("UNSUPPORTED_OPERATION");
    expect(await reason(id, "crm/eu", "")).toBe("INVALID_PARAMS");
    expect(await reason(question.id, "colour", TOKEN)).toBe("UNSUPPORTED_OPERATION");
    await wire.supply(id, "crm/eu", TOKEN);
    expect(await reason(id, "crm/eu", TOKEN)).toBe("UNSUPPORTED_OPERATION");
  });

  test("G4: an answer names its task, and a finished conversation goes on by contextId", async () => {
    const { wire } = await start(askTwice);
    const { id: taskId, contextId } = await wire.send("go");
    await wire.send("a", { taskId, contextId });
    const done = await wire.send("b", { taskId });
    expect([done.id, artifactText(done)]).toEqual([taskId, "a b"]);

    const next = await wire.send("again", { contextId });
    expect(next.contextId).toBe(contextId);
    expect(next.id).not.toBe(taskId);
    expect((await refusal(wire.send("c", { taskId }))).reason).toBe("UNSUPPORTED_OPERATION");
    expect((await refusal(wire.send("c", { taskId: "unknown" }))).reason).toBe("TASK_NOT_FOUND");
    expect(await wire.get(taskId)).toEqual(done);
  });
});
