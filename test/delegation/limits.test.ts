import { describe, expect, test } from "vitest";
import { forever, gate } from "../support/gate.ts";
import { freePort } from "../support/ports.ts";
import { startServer } from "../support/server.ts";
import { artifactText, stateOf, statusText } from "../support/wire.ts";
import { child, foreign, mirrors, parent, taskIn, untilMirrors, withText } from "./scene.ts";

const spend = (task, name, usage) => task.step(name, (step) => step.usage(usage));

describe("cancelling a parent", () => {
  test("D5: cancels the running child, leaves the finished one, and keeps at the unreachable one", async () => {
    const running = await child((task) => spend(task, "think", { cost: 2 }).then(forever));
    const finished = await child(() => "done");
    const away = await child(forever, { port: await freePort() });
    const top = await startServer(
      async (task) => {
        for (const [name, { url }] of Object.entries({ finished, running, away })) {
          const job = task.delegate(name, {
            to: url,
            message: "x",
            policy: { cancelTimeout: 100 },
          });
          await (name === "finished" ? job : task.sleep(`after ${name}`, 5));
        }
        await task.ask("hold", "?");
      },
      { authenticate: () => ({ id: "ann" }) },
    );
    const { id } = await top.wire.send("go");
    const accepted = { taskId: expect.any(String) };
    await untilMirrors(top, id, [
      accepted,
      { ...accepted, metadata: { usage: { cost: 2 } } },
      accepted,
    ]);
    await away.server.close();

    await top.wire.cancel(id, { reason: "Too late" });
    const cancel = { by: "ann", reason: expect.stringContaining("Too late") };
    await untilMirrors(top, id, [
      { state: "COMPLETED" },
      {
        state: "CANCELED",
        cancel: { ...cancel, isConfirmed: true },
        metadata: { usage: { cost: 2 } },
      },
      { state: "WORKING", verdict: "unconfirmed", cancel: { ...cancel, isConfirmed: false } },
    ]);
    expect([await finished.states(), await running.states()]).toEqual([
      ["COMPLETED"],
      ["CANCELED"],
    ]);

    const [again, back] = [await top.restart(), await away.restart()];
    await untilMirrors(again, id, [{}, {}, { state: "CANCELED", cancel: { isConfirmed: true } }]);
    expect((await back.wire.rpc("ListTasks", { status: "CANCELED" })).totalSize).toBe(1);
  });

  test("D6: before the child's id is known cancels the child once it is", async () => {
    const answering = gate();
    const other = await foreign({
      SendMessage: () => answering.pass().then(() => ({ task: taskIn("WORKING") })),
      CancelTask: () => taskIn("CANCELED"),
      GetTask: () => taskIn(other.count("CancelTask") > 0 ? "CANCELED" : "WORKING"),
    });
    const running = await parent({ to: other.url });
    const { id } = await running.wire.start();
    await answering.reached;
    await running.wire.cancel(id);

    answering.open();
    await untilMirrors(running, id, [
      { state: "CANCELED", taskId: "t", cancel: { isConfirmed: true } },
    ]);
    expect(other.count("CancelTask")).toBe(1);
  });

  test("reaches the whole tree, parked tasks too", async () => {
    const worker = await child((task) => task.ask("q", "?"));
    const middle = await parent({ to: worker.url });
    const { wire } = await parent({ to: middle.wire.url });
    await wire.cancel((await wire.send("go")).id);
    await expect.poll(worker.states).toEqual(["CANCELED"]);
  });

  test("is not needed: a child that lost a race is cancelled when run ends", async () => {
    const begun = gate();
    const slow = await child(() => begun.pass());
    const fast = await child((task) => task.step("wait", () => begun.reached).then(() => "fast"));
    const { wire } = await startServer(async (task) => {
      const racers = Object.entries({ slow, fast }).map(([name, { url }]) =>
        task.delegate(name, { to: url, message: "x" }),
      );
      return (await Promise.race(racers)).text;
    });
    expect(artifactText(await wire.send("go"))).toBe("fast");
    await expect.poll(slow.states).toEqual(["CANCELED"]);
  });
});

describe("cost", () => {
  const spender = (cost, below) => async (task) => {
    await spend(task, "own", { cost });
    if (below) await task.delegate("job", { to: below.url, message: "x" });
  };

  test("P3: adds up the tree", async () => {
    const top = await child(spender(1, await child(spender(2, await child(spender(3))))));
    const task = await top.wire.send("go");
    expect(task.metadata.usage).toEqual({ cost: 6 });
    expect((await mirrors(top, task.id))[0].metadata.usage).toEqual({ cost: 5 });
  });

  test("P3: of an agent that reports nothing is unknown, not zero", async () => {
    const silent = await foreign({
      SendMessage: () => ({ task: taskIn("COMPLETED", withText("x")) }),
    });
    const top = await child(
      spender(
        1,
        await child((task) =>
          task.delegate("job", { to: silent.url, message: "x" }).then(({ usage }) => `${usage}`),
        ),
      ),
    );
    expect((await top.wire.send("go")).metadata.usage).toEqual({ cost: 1, unreportedTasks: 1 });
  });

  test("P2: is counted once across a pause and a restart", async () => {
    const worker = await child(async (task) => {
      await spend(task, "before", { tokens: 100 });
      await task.ask("q", "?");
      await spend(task, "after", { tokens: 200 });
    });
    const first = await parent({ to: worker.url });
    const { id } = await first.wire.send("go");
    const { wire } = await first.restart();
    expect((await wire.send("yes", { taskId: id })).metadata.usage).toEqual({ tokens: 300 });
  });

  test("that was run up is on a cancelled task, marked as a lower bound", async () => {
    const worker = await child((task) => spend(task, "think", { cost: 5 }).then(forever));
    const running = await startServer((task) =>
      Promise.all([spender(1, worker)(task), task.ask("q", "?")]),
    );
    const { id } = await running.wire.send("go");
    await untilMirrors(running, id, [{ metadata: { usage: { cost: 5 } } }]);
    expect((await running.wire.cancel(id)).metadata.usage).toEqual({ cost: 6, unreportedTasks: 1 });
  });

  test("past the budget stops the agent that spends it, is not retried, and fails each parent", async () => {
    let steps = 0;
    const worker = await child(async (task) => {
      for (;;) await task.step(`step-${steps}`, (step) => ++steps && step.usage({ cost: 1 }));
    });
    const middle = await child(spender(1, worker));
    const { wire } = await startServer({ budget: 5, run: spender(1, middle) });

    const task = await wire.send("go");
    expect([
      stateOf({ task }),
      task.metadata["urn:longhaul:limit"],
      task.metadata.usage.cost,
    ]).toEqual(["FAILED", "budget", 6]);
    expect([steps, await worker.states()]).toEqual([4, ["FAILED"]]);
  });

  test("of parallel children is held to the parent's budget together, and all are then cancelled", async () => {
    const worker = await child((task) => spend(task, "think", { cost: 2 }).then(forever));
    const run = (task) =>
      Promise.all([..."abc"].map((name) => task.delegate(name, { to: worker.url, message: "x" })));
    const { wire } = await startServer({ budget: 5, run });
    expect(statusText(await wire.send("go"))).toBe(
      "The task has cost 6, which is over its budget of 5",
    );
    await expect.poll(worker.states).toEqual(Array(3).fill("CANCELED"));
  });

  test("of an agent that ignores its budget gets it cancelled", async () => {
    const other = await foreign(
      {
        SendStreamingMessage: (_, call) =>
          void call.emit({ task: taskIn("WORKING", { metadata: { usage: { cost: 9 } } }) }),
        CancelTask: () => taskIn("CANCELED"),
        GetTask: () => taskIn("CANCELED"),
      },
      { capabilities: { streaming: true } },
    );
    const { wire } = await parent({ to: other.url, budget: 3 });
    expect([artifactText(await wire.send("go")), other.count("CancelTask")]).toEqual(["budget", 1]);
  });
});

test("a deadline is passed down, and ends the child even if the parent's server has gone", async () => {
  const worker = await child(forever);
  const running = await parent({ to: worker.url }, {}, { deadline: "4s" });
  await running.wire.start();
  await expect.poll(worker.states).toEqual(["WORKING"]);
  await running.server.close();
  await expect.poll(worker.states).toEqual(["FAILED"]);
  expect(statusText((await worker.tasks())[0])).toContain("passed its deadline");
});

test("an agent that delegates to itself stops at the depth limit, with no retry and no question", async () => {
  const loop = await child((task) => task.delegate("again", { to: loop.url, message: "x" }));
  const task = await loop.wire.send("go");
  expect(statusText(task)).toContain("deeper than the limit of 16 (limits.delegationDepth)");
  expect(await loop.states()).toEqual(Array(17).fill("FAILED"));
});
