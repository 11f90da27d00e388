/** One test for each row of the failure policy, and for what a child may do wrong. */

import { describe, expect, test } from "vitest";
import { forever, gate } from "../support/gate.ts";
import { freePort } from "../support/ports.ts";
import { startServer } from "../support/server.ts";
import { artifactText, stateOf, statusText } from "../support/wire.ts";
import {
  agentSays,
  child,
  foreign,
  mirrors,
  parent,
  QUICK,
  rpcError,
  taskIn,
  untilMirrors,
  withText,
} from "./scene.ts";

const backup = () => child(() => "backup");
const verdicts = async (running, id) => (await mirrors(running, id)).map(({ verdict }) => verdict);
const THROW = { escalate: false };

describe("a child that", () => {
  test.each([429, 503])(
    "answers %i before accepting is tried three times with one messageId, then the next",
    async (status) => {
      const busy = await foreign({
        SendMessage: (_, { response }) => void response.writeHead(status).end(),
      });
      const { wire } = await parent({
        to: [busy.url, (await backup()).url],
        policy: { connectTries: undefined },
      });

      expect(artifactText(await wire.send("go"))).toBe("backup");
      const ids = busy.calls.map(({ params }) => params.message.messageId);
      expect(ids).toEqual(Array(3).fill(expect.stringMatching(/^[\da-f-]{36}$/)));
      expect(new Set(ids).size).toBe(1);
    },
  );

  test("is unreachable before accepting gives way to the next", async () => {
    const running = await parent({
      to: [`http://127.0.0.1:${await freePort()}`, (await backup()).url],
    });
    const task = await running.wire.send("go");
    expect([artifactText(task), await verdicts(running, task.id)]).toEqual([
      "backup",
      ["unreachable", "completed"],
    ]);
  });

  test("is unreachable after accepting is attached to again, and no other is tried", async () => {
    const working = gate();
    const worker = await child(
      (task) => task.step("work", () => working.pass().then(() => "first")),
      { port: await freePort() },
    );
    const other = await backup();
    const running = await parent({ to: [worker.url, other.url] });
    const { id } = await running.wire.start();
    await untilMirrors(running, id, [{ taskId: expect.any(String) }]);

    await worker.server.close();
    await expect.poll(() => running.logs.some((line) => line.remote)).toBe(true);
    working.open();
    await worker.restart();
    expect(artifactText(await running.wire.until(id, "COMPLETED"))).toBe("first");
    expect(await other.tasks()).toEqual([]);
  });

  test.each([
    ["rejects the task", (task) => task.reject("Not for me"), {}, 1],
    ["refuses the caller", () => "never", { authenticate: () => undefined }, 0],
  ])("%s is never retried; the next is tried", async (_, run, options, tasks) => {
    const worker = await child(run, options);
    const running = await parent({ to: [worker.url, (await backup()).url] });
    const task = await running.wire.send("go");
    expect([artifactText(task), await verdicts(running, task.id)]).toEqual([
      "backup",
      ["rejected", "completed"],
    ]);
    expect(worker.logs.filter((line) => line.state === "TASK_STATE_SUBMITTED")).toHaveLength(tasks);
  });

  test("fails is tried once more, with a new messageId, and then the next", async () => {
    const worker = await child((task) => task.fail("Broke"));
    const { wire } = await parent({ to: [worker.url, (await backup()).url] });
    expect(artifactText(await wire.send("go"))).toBe("backup");
    expect(new Set((await worker.tasks()).map(({ history }) => history[0].messageId)).size).toBe(2);
  });

  test("runs past the hop timeout is cancelled, and then the next is tried", async () => {
    const worker = await child(forever);
    const running = await parent({ to: [worker.url, (await backup()).url], timeout: "3s" });
    const task = await running.wire.send("go");
    expect([artifactText(task), await verdicts(running, task.id)]).toEqual([
      "backup",
      ["timeout", "completed"],
    ]);
    expect(statusText((await worker.tasks())[0])).toContain("had not finished after 3 seconds");
  });

  test("does not confirm that cancel is escalated, with no other tried, and is told again until it does", async () => {
    let state = "WORKING";
    let obeys = false;
    const stubborn = await foreign({
      SendMessage: () => ({ task: taskIn(state) }),
      GetTask: () => taskIn(state),
      CancelTask: () => taskIn(obeys ? (state = "CANCELED") : state),
    });
    const other = await backup();
    const running = await parent({
      to: [stubborn.url, other.url],
      timeout: "2s",
      policy: { cancelTimeout: 100 },
    });

    const task = await running.wire.send("go");
    expect(statusText(task)).toMatch(/cancel unconfirmed.*Answer "retry" or "give up"/s);
    expect(await mirrors(running, task.id)).toMatchObject([
      { state: "WORKING", cancel: { isConfirmed: false } },
    ]);
    obeys = true;
    await untilMirrors(running, task.id, [{ state: "CANCELED", cancel: { isConfirmed: true } }]);
    expect(await other.tasks()).toEqual([]);
  });

  test("is cancelled by someone else throws, with no retry and no other agent", async () => {
    const worker = await child(forever);
    const running = await parent({ to: [worker.url, (await backup()).url] });
    const { id } = await running.wire.start();
    await expect.poll(worker.states).toEqual(["WORKING"]);
    await worker.wire.cancel((await worker.tasks())[0].id);
    expect(artifactText(await running.wire.until(id, "COMPLETED"))).toBe("canceled");
  });

  test("ends badly after a person was asked throws, with no retry and no other agent", async () => {
    const worker = await child((task) => task.ask("ok", "Go?").then(() => task.fail("Declined")));
    const { wire } = await parent({ to: [worker.url, (await backup()).url] });
    expect(artifactText(await wire.send("no", { taskId: (await wire.send("go")).id }))).toBe(
      "failed",
    );
  });
});

describe("is judged rightly when it", () => {
  test("answers the send with an error though it has begun: that task is stopped before the retry", async () => {
    const made = () => taskIn("WORKING", { contextId: other.calls[0].params.message.contextId });
    const other = await foreign({
      SendMessage: () =>
        other.count("CancelTask") > 0
          ? { task: taskIn("COMPLETED", withText("second")) }
          : Promise.reject(rpcError(-32603)),
      ListTasks: () => ({ tasks: [made()] }),
      GetTask: made,
      CancelTask: () => taskIn("CANCELED"),
    });
    expect(artifactText(await (await parent({ to: other.url })).wire.send("go"))).toBe("second");
  });

  test("is lost while a person answers its question", async () => {
    const worker = await child((task) => task.ask("q", "?"));
    const { wire } = await parent({
      to: worker.url,
      timeout: "2s",
      policy: { cancelTimeout: 10, ...THROW },
    });
    const { id } = await wire.send("go");
    await worker.server.close();
    expect(artifactText(await wire.send("yes", { taskId: id }))).toBe("unconfirmed");
  });

  test("confirms a cancel, and then cannot be read", async () => {
    const other = await foreign({
      SendMessage: () => ({ task: taskIn("WORKING") }),
      GetTask: () =>
        other.count("CancelTask") > 0 ? Promise.reject(rpcError(-32603)) : taskIn("WORKING"),
      CancelTask: () => taskIn("CANCELED"),
    });
    const { wire } = await parent({ to: other.url, timeout: "2s", policy: THROW });
    expect(artifactText(await wire.send("go"))).toBe("timeout");
  });

  test("meets a deadline of its own, which is no limit of ours", async () => {
    const worker = await child({ deadline: 20, run: forever });
    const { wire } = await parent({ to: [worker.url, (await backup()).url] });
    expect(artifactText(await wire.send("go"))).toBe("backup");
  });

  test("asks a question too large to show", async () => {
    const status = { state: "TASK_STATE_INPUT_REQUIRED", message: agentSays("x".repeat(20_000)) };
    const other = await foreign({
      SendMessage: () => ({ task: taskIn("", { status }) }),
      CancelTask: () => taskIn("CANCELED"),
    });
    const { wire } = await parent(
      { to: other.url, policy: THROW },
      { limits: { eventBytes: 10_000 } },
    );
    expect(artifactText(await wire.send("go"))).toBe("failed,failed");
  });
});

describe("with no agent left", () => {
  async function escalated(policy) {
    let tries = 0;
    const worker = await child((task) =>
      ++tries <= 2 ? task.fail(`Broke ${tries}`) : "third time",
    );
    const { wire } = await startServer((task) =>
      task
        .delegate("job", { to: worker.url, message: "x", policy: { ...QUICK, ...policy } })
        .then(({ text }) => text),
    );
    return { wire, task: await wire.send("go"), url: worker.url };
  }

  test("the caller is shown what was tried, and can retry", async () => {
    const { wire, task, url } = await escalated();
    expect(statusText(task)).toContain(`- ${url}: failed: Broke 1\n- ${url}: failed: Broke 2`);
    expect(task.status.message.metadata["urn:longhaul:question"].schema.enum).toEqual([
      "retry",
      "give up",
    ]);
    await expect(wire.send("maybe", { taskId: task.id })).rejects.toMatchObject({ code: -32602 });
    expect(artifactText(await wire.send(" Retry. ", { taskId: task.id }))).toBe("third time");
  });

  test("giving up fails the task with that account", async () => {
    const { wire, task } = await escalated();
    const failed = await wire.send("give-up", { taskId: task.id });
    expect([stateOf({ task: failed }), statusText(failed)]).toEqual([
      "FAILED",
      expect.stringContaining("Broke 2"),
    ]);
  });

  test("silence is giving up", async () => {
    const { wire, task } = await escalated({ escalationTimeout: 20 });
    expect(statusText(await wire.until(task.id, "FAILED"))).toContain('"job" was not done');
  });

  test("each part of the policy can be changed", async () => {
    const worker = await child((task) => task.fail("Broke"));
    const { wire } = await parent({
      to: [worker.url, (await backup()).url],
      policy: { retries: 2, nextOn: ["rejected"] },
    });
    expect(artifactText(await wire.send("go"))).toBe("failed,failed,failed");
  });
});

describe("a send whose answer was lost", () => {
  const lose = (_, { response }) => void response.destroy();

  test("is found by the context that we gave it, and is not sent again", async () => {
    let lists = 0;
    const made = () =>
      taskIn("COMPLETED", {
        contextId: other.calls[0].params.message.contextId,
        ...withText("found"),
      });
    const other = await foreign({
      SendMessage: lose,
      // The first look comes too soon, and the list has someone else's task in it.
      ListTasks: () => ({
        tasks: [taskIn("WORKING", { id: "theirs" }), ...(++lists > 1 ? [made()] : [])],
      }),
      GetTask: made,
    });
    const { wire } = await parent({ to: other.url });
    expect([artifactText(await wire.send("go")), other.count("SendMessage")]).toEqual(["found", 1]);
  });

  test("and cannot be found is escalated as unknown, with no other agent tried", async () => {
    const other = await foreign({ SendMessage: lose });
    const spare = await backup();
    const { wire } = await parent({ to: [other.url, spare.url] });
    expect(statusText(await wire.send("go"))).toContain("outcome unknown");
    expect([other.count("SendMessage"), await spare.tasks()]).toEqual([1, []]);
  });

  test("is sent again, with the same messageId, to an agent that deduplicates", async () => {
    const capabilities = { extensions: [{ uri: "urn:longhaul:deduplication" }] };
    const other = await foreign(
      {
        SendMessage: (...call) =>
          other.calls.length < 3 ? lose(...call) : { task: taskIn("COMPLETED", withText("once")) },
      },
      { capabilities },
    );
    const { wire } = await parent({ to: other.url });
    expect(artifactText(await wire.send("go"))).toBe("once");
    expect(new Set(other.calls.map(({ params }) => JSON.stringify(params))).size).toBe(1);
  });

  test("our context is left out for an agent that refuses one", async () => {
    const other = await foreign({
      SendMessage({ message }) {
        if (message.contextId) throw rpcError(-32602, "Unknown context");
        return { task: taskIn("COMPLETED", withText("plain")) };
      },
    });
    expect(artifactText(await (await parent({ to: other.url })).wire.send("go"))).toBe("plain");
  });
});

describe("is a failed hop, and is told to stop, if it sends", () => {
  const chunk = (taskId, text) => ({
    artifactUpdate: {
      taskId,
      contextId: "c",
      append: true,
      artifact: { artifactId: "a", parts: [{ text }] },
    },
  });

  test.each([
    ["nonsense", (call) => call.emit("data: <html>\n\n"), /not valid A2A/],
    ["another task's events", (call) => call.emit(chunk("other", "x")), /about task other/],
    ["an oversized event", (call) => call.emit(chunk("t", "x".repeat(300_000))), /over the limit/],
    [
      "an endless stream",
      (call) => call.flood(() => chunk("t", "x".repeat(100))),
      /over the limit/,
    ],
  ])("%s", async (_, misbehave, reason) => {
    const other = await foreign(
      {
        SendStreamingMessage(_, call) {
          call.emit({ task: taskIn("WORKING") });
          const wait = () => (accepted() ? misbehave(call) : setTimeout(wait, 10));
          wait();
        },
        CancelTask: () => taskIn("CANCELED"),
      },
      { capabilities: { streaming: true } },
    );
    const accepted = () => logs.some((line) => line.agent === "@remote" && line.generation > 2);
    const { wire, logs } = await startServer(
      (task) =>
        task
          .delegate("job", { to: other.url, message: "x", policy: { retries: 0, ...THROW } })
          .catch((e) => e.tries),
      { limits: { eventBytes: 200_000, stepResultBytes: 100_000 } },
    );

    const [tried] = (await wire.send("go")).artifacts[0].parts[0].data;
    expect(tried).toMatchObject({ verdict: "failed", reason: expect.stringMatching(reason) });
    expect(other.count("CancelTask")).toBe(1);
  });
});
