import { describe, expect, test } from "vitest";
import { z } from "zod";
import { gate } from "../support/gate.ts";
import { dumpStore, inspectStore, startServer } from "../support/server.ts";
import { artifactText, stateOf, statusText } from "../support/wire.ts";
import { agentSays, child, foreign, mirrors, parent, taskIn, withText } from "./scene.ts";

const QUESTION = "urn:longhaul:question";
const TOKEN = "tok-7d2e9b41c6a0";

/** A parent, above a middle agent that only passes the work on, above this one. */
async function chain(bottom) {
  const worker = await child(bottom);
  const middle = await parent({ to: worker.url });
  return { worker, middle, top: await parent({ to: middle.wire.url }) };
}

describe("a child's question", () => {
  test("G5: pauses the parent through any depth, holds back what depends on it, and gets the answer intact", async () => {
    const worker = await child(async (task) =>
      JSON.stringify(
        (await task.ask("size", [{ text: "Which?" }, { data: [1, 2] }])).message.parts,
      ),
    );
    const middle = await parent({ to: worker.url });
    let hasGoneOn = false;
    const first = await startServer(async (task) => {
      const { text } = await task.delegate("job", { to: middle.wire.url, message: "x" });
      await task.step("next", () => (hasGoneOn = true));
      return text;
    });

    const paused = await first.wire.send("go");
    expect([stateOf({ task: paused }), paused.status.message.parts]).toEqual([
      "INPUT_REQUIRED",
      [{ text: "Which?" }, { data: [1, 2] }],
    ]);
    const [mirror] = await mirrors(first, paused.id);
    await expect
      .poll(async () => (await inspectStore(first).tasks.get(mirror.id)).holder)
      .toBeNull();
    expect(hasGoneOn).toBe(false);

    const { wire } = await first.restart();
    const answer = [{ data: { size_cm: 2 } }, { raw: "aGk=", filename: "a.txt" }];
    expect(JSON.parse(artifactText(await wire.send(answer, { taskId: paused.id })))).toEqual(
      answer,
    );
  });

  test("shows its schema, and is asked again, with the reason, if the child refuses the answer", async () => {
    const { top } = await chain((task) =>
      task.ask("n", "How many?", { schema: z.number().max(5) }).then(({ data }) => `${data}`),
    );
    const { id, status } = await top.wire.send("go");
    expect(status.message.metadata[QUESTION].schema).toMatchObject({ type: "number", maximum: 5 });

    const again = await top.wire.send("9", { taskId: id });
    expect(again.status.message.parts.map(({ text }) => text)).toEqual([
      expect.stringContaining("<=5"),
      "How many?",
    ]);
    expect(artifactText(await top.wire.send("4", { taskId: id }))).toBe("4");
  });

  test("is withdrawn from the parent if the child is answered directly", async () => {
    const after = gate();
    const worker = await child((task) =>
      task.ask("q", "?").then(() => task.step("s", () => after.pass().then(() => "direct"))),
    );
    const { wire } = await parent({ to: worker.url });
    const { id } = await wire.send("go");

    await worker.wire.start("yes", { taskId: (await worker.tasks())[0].id });
    await wire.until(id, "WORKING");
    after.open();
    expect(artifactText(await wire.until(id, "COMPLETED"))).toBe("direct");
  });

  test("does not count against the hop timeout", async () => {
    const worker = await child((task) =>
      task.ask("q", "?", { timeout: "4s" }).catch(() => "went on"),
    );
    const { wire } = await parent({ to: worker.url, timeout: "3s" });
    expect(artifactText(await wire.until((await wire.send("go")).id, "COMPLETED"))).toBe("went on");
  });

  test("that nobody answers cancels the child, and approves nothing", async () => {
    const worker = await child((task) => task.ask("q", "Approve?"));
    const { wire } = await parent({ to: worker.url, policy: { questionTimeout: 30 } });
    expect(artifactText(await wire.until((await wire.start()).id, "COMPLETED"))).toBe("unanswered");
    expect(await worker.states()).toEqual(["CANCELED"]);
  });

  test("of each of several children is asked in turn, and answered to the right one", async () => {
    const worker = await child(
      async (task) => `${task.input.text}=${(await task.ask("q", task.input.text)).text}`,
    );
    const { wire } = await startServer(async (task) => {
      const results = await Promise.all(
        [..."abc"].map((name) => task.delegate(name, { to: worker.url, message: name })),
      );
      return results.map(({ text }) => text).join();
    });
    let task = await wire.send("go");
    while (stateOf({ task }) === "INPUT_REQUIRED")
      task = await wire.send(statusText(task).toUpperCase(), { taskId: task.id });
    expect(artifactText(task)).toBe("a=A,b=B,c=C");
  });

  test("from an agent that stamps each read anew, and says no more than its state, is answered each time", async () => {
    const status = () => ({ state: "TASK_STATE_INPUT_REQUIRED", timestamp: new Date().toJSON() });
    const now = () =>
      other.count("SendMessage") < 3
        ? taskIn("", { status: status() })
        : taskIn("COMPLETED", withText("done"));
    const other = await foreign({ SendMessage: () => ({ task: now() }), GetTask: now });
    const { wire } = await parent({ to: other.url, timeout: "8s" });

    const { id } = await wire.send("go");
    expect(stateOf({ task: await wire.send("one", { taskId: id }) })).toBe("INPUT_REQUIRED");
    expect(artifactText(await wire.send("two", { taskId: id }))).toBe("done");
  });

  test("from an agent that goes on showing it after the answer is asked once", async () => {
    const asking = taskIn("INPUT_REQUIRED");
    asking.status.message = agentSays("Sure?");
    let polls = 0;
    const other = await foreign({
      SendMessage: () => ({ task: asking }),
      GetTask: () =>
        other.count("SendMessage") === 2 && ++polls > 3
          ? taskIn("COMPLETED", withText("done"))
          : asking,
    });
    const { wire } = await parent(
      { to: "other" },
      { remotes: { other: { url: other.url, pollInterval: 5 } } },
    );
    expect(artifactText(await wire.send("yes", { taskId: (await wire.send("go")).id }))).toBe(
      "done",
    );
  });
});

describe("a child's request for authorization", () => {
  test.each([
    ["a credential", (wire, id, name) => wire.supply(id, name, TOKEN)],
    ["words", (wire, id) => wire.start(TOKEN, { taskId: id })],
  ])(
    "reaches the first caller, and %s reach it and no store or log on the way",
    async (_, give) => {
      let received;
      const { worker, middle, top } = await chain(async (task) => {
        const { credential, message } = await task.authorize("crm", "Sign in");
        received = credential?.reveal() ?? message.text;
        await task.ask("hold", "?");
      });
      const { id, status } = await top.wire.send("go");
      expect(status).toMatchObject({
        state: "TASK_STATE_AUTH_REQUIRED",
        message: { parts: [{ text: "Sign in" }] },
      });

      await give(top.wire, id, status.message.metadata[QUESTION].name);
      await top.wire.until(id, "INPUT_REQUIRED");
      expect(received).toBe(TOKEN);
      for (const each of [worker, middle, top])
        expect(`${await dumpStore(each)}${JSON.stringify(each.logs)}`).not.toContain(TOKEN);
    },
  );
});

describe("a question that waits too long", () => {
  const run = (task) =>
    task
      .ask("approve", "Refund?", { escalate: { to: "managers", after: 20 } })
      .then(({ text }) => text);

  test("is passed to its queue, which is notified until that works, and can still be answered", async () => {
    const notices = [];
    const notify = (notice) =>
      notices.push(notice) === 1 && Promise.reject(new Error("pager is down"));
    const first = await startServer(run, { queues: { managers: { notify } } });
    const { id } = await first.wire.send("go");
    await expect.poll(() => notices.length).toBeGreaterThan(0);

    const running = await first.restart();
    await expect.poll(() => notices).toHaveLength(2);
    expect(notices[1]).toMatchObject({
      queue: "managers",
      taskId: id,
      question: "approve",
      prompt: "Refund?",
      key: notices[0].key,
    });
    expect((await running.wire.get(id)).status.message.metadata[QUESTION].queue).toBe("managers");

    const done = await running.wire.send("yes", { taskId: id });
    expect([artifactText(done), done.history.length, notices.length]).toEqual(["yes", 3, 2]);
  });

  test("cannot name a queue that the server lacks", async () => {
    const { wire } = await startServer((task) => run(task).catch((error) => error.message));
    expect(artifactText(await wire.send("go"))).toContain('no queue named "managers"');
  });
});

test("skills that need approval say so in the card", async () => {
  const skill = (id, more) => ({ id, name: id, description: id, tags: [id], ...more });
  const { wire } = await startServer({
    run() {},
    skills: [skill("read"), skill("refund", { needsApproval: true })],
  });
  const card = await (await wire.http("GET", "/.well-known/agent-card.json")).json();
  expect(card.skills).toEqual([skill("read"), skill("refund")]);
  expect(card.capabilities.extensions).toContainEqual(
    expect.objectContaining({ uri: "urn:longhaul:approval", params: { skills: ["refund"] } }),
  );
});
