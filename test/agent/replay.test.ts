import { describe, expect, test } from "vitest";
import { gate } from "../support/gate.ts";
import { startServer } from "../support/server.ts";
import { artifactText, stateOf, statusText } from "../support/wire.ts";

const progressTexts = (events) =>
  events.flatMap((event) => (stateOf(event) === "WORKING" && statusText(event.statusUpdate)) || []);

describe("replay", () => {
  test("settles operations in the order they first did, so a race has one winner", async () => {
    const slow = gate();
    const orders = [];
    const { wire } = await startServer(async (task) => {
      const order = [];
      const first = task.step("slow", () => slow.pass().then(() => "slow"));
      // The winner reaches the race through many more microtasks than the loser.
      let second = task.step("fast", () => "fast");
      for (let hop = 0; hop < 20; hop++) second = second.then((value) => value);

      order.push(await Promise.race([first, second]), await Promise.any([first, second]));
      await task.step("release", () => slow.open());
      order.push(await first);
      orders.push(order);
      await task.ask("pause", "?");
    });

    await wire.send("yes", { taskId: (await wire.send("go")).id });
    expect(orders).toEqual(Array(2).fill(["fast", "fast", "slow"]));
  });

  test("keeps the order of a thousand branches that interleave", async () => {
    const orders = [];
    const { wire } = await startServer(async (task) => {
      const order = [];
      const jitter = () => new Promise((resolve) => setTimeout(resolve, Math.random() * 20));
      await Promise.all(
        Array.from({ length: 1000 }, async (_, branch) => {
          for (const turn of ["a", "b"]) {
            await task.step(`${turn}${branch}`, jitter);
            order.push(`${turn}${branch}`);
          }
        }),
      );
      orders.push(order);
      await task.ask("pause", "?");
    });

    await wire.send("yes", { taskId: (await wire.send("go")).id });
    expect(orders[0]).toHaveLength(2000);
    expect(orders[1]).toEqual(orders[0]);
  });

  test("sends no progress and no artifact a second time", async () => {
    const { wire } = await startServer(async (task) => {
      await task.progress(`started at ${Math.random()}`.slice(0, 7));
      await task.artifact("plan", { steps: 2 });
      await task.step("work", (step) => step.progress("working"));
      await task.ask("pause", "?");
      await task.progress("resumed");
    });
    const { id } = await wire.send("go");
    await wire.send("yes", { taskId: id });

    const events = await (await wire.replay(id)).all();
    expect(progressTexts(events)).toEqual(["started", "working", "resumed"]);
    expect(events.filter((event) => event.artifactUpdate)).toHaveLength(1);
  });

  test("gives the same input, request metadata and caller each time", async () => {
    const seen = [];
    const { wire } = await startServer(
      async (task) => {
        seen.push(JSON.stringify([task.input, task.caller, task.contextId]));
        task.input.message.parts.length = 0;
        await task.ask("pause", "?");
      },
      { authenticate: () => ({ id: "ann", team: "blue" }) },
    );
    const message = {
      messageId: "m",
      role: "ROLE_USER",
      parts: [{ text: "a" }],
      metadata: { own: 1 },
    };
    const { task } = await wire.rpc("SendMessage", { message, metadata: { beside: 2 } });
    await wire.send("yes", { taskId: task.id });

    expect(seen[1]).toBe(seen[0]);
    const [input, caller] = JSON.parse(seen[0]);
    expect([input.metadata, caller]).toEqual([
      { own: 1, beside: 2 },
      { id: "ann", team: "blue" },
    ]);
  });
});

describe("new code", () => {
  const old = async (task) => {
    await task.step("dropped", () => "x");
    await task.step("kept", () => "old");
    await task.ask("q", "?");
    return "old code";
  };

  test("runs over old checkpoints, with steps added and removed", async () => {
    const first = await startServer(old);
    const { id } = await first.wire.send("go");
    const { wire } = await first.restart(async (task) => {
      const added = await task.step("added", () => "new");
      const kept = await task.step("kept", () => "ran again");
      return `${added} ${kept} ${(await task.ask("q", "?")).text}`;
    });
    expect(artifactText(await wire.send("yes", { taskId: id }))).toBe("new old yes");
  });

  test("that uses a recorded name for another kind of operation is told so", async () => {
    const first = await startServer(old);
    const { id } = await first.wire.send("go");
    const { wire } = await first.restart((task) =>
      task.sleep("kept", 1).catch((error) => error.message),
    );
    expect(artifactText(await wire.send("yes", { taskId: id }))).toMatch(
      /now a task.sleep.*as a task.step/,
    );
  });

  test("of another revision leaves old tasks alone, reports them, and can serve beside the old", async () => {
    const next = { revision: 2, run: () => "new code" };
    const first = await startServer(old);
    const { id } = await first.wire.send("go");

    const second = await first.restart(next);
    const stranded = { agent: "test", revision: "", tasks: 1 };
    expect(await second.server.stranded()).toEqual([stranded]);
    expect(second.logs).toContainEqual(expect.objectContaining(stranded));
    await second.wire.start("yes", { taskId: id });
    expect(artifactText(await second.wire.send("go"))).toBe("new code");
    expect(stateOf({ task: await second.wire.get(id) })).toBe("WORKING");

    const { wire, server } = await second.restart([next, old]);
    expect(artifactText(await wire.until(id, "COMPLETED"))).toBe("old code");
    expect(artifactText(await wire.send("go"))).toBe("new code");
    expect(await server.stranded()).toEqual([]);
  });
});

describe("conversation", () => {
  const callers = { authenticate: ({ headers }) => ({ id: headers["x-user"] }) };
  const transcript = (turns) => turns.map(({ role, text }) => `${role}: ${text}`).join("\n");

  test("holds this caller's replies, questions and results in order, and is recorded", async () => {
    const { wire } = await startServer(
      {
        reply: ({ text }) => (text === "hello" ? "hi" : undefined),
        async run(task) {
          if (task.input.text === "work") return `did ${(await task.ask("q", "What?")).text}`;
          const turns = await task.conversation("so far");
          await task.ask("pause", "?");
          return transcript(turns);
        },
      },
      callers,
    );
    const [ann, bob] = ["ann", "bob"].map((user) => wire.with({ "x-user": user }));
    const inContext = { contextId: "shared" };

    await ann.send("hello", inContext);
    await bob.send("hello", inContext);
    await ann.send("hello", { contextId: "another" });
    await ann.send("this", { taskId: (await ann.send("work", inContext)).id });
    const { id } = await ann.send("recall", inContext);
    await ann.send("hello", inContext);

    expect(artifactText(await ann.send("go on", { taskId: id })).split("\n")).toEqual([
      "user: hello",
      "agent: hi",
      "user: work",
      "agent: What?",
      "user: this",
      "agent: did this",
      "user: recall",
    ]);
  });
});

describe("concurrency", () => {
  test("keeps tasks beyond it in SUBMITTED, starts them in order, and does not count parked ones", async () => {
    const first = gate();
    const started = [];
    const { wire } = await startServer({
      concurrency: 1,
      async run(task) {
        if (task.input.text === "parks") await task.ask("q", "?");
        await task.step("work", () => started.push(task.input.text) && first.pass());
      },
    });
    await wire.send("parks");
    const tasks = [];
    for (const name of "abcd") tasks.push(await wire.start(name));
    await first.reached;
    expect(stateOf({ task: await wire.get(tasks[1].id) })).toBe("SUBMITTED");

    first.open();
    await wire.until(tasks[3].id, "COMPLETED");
    expect(started).toEqual([..."abcd"]);
  });
});
