import { execFile } from "node:child_process";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";
import { WaitTimeoutError } from "longhaul";
import { testAgent } from "longhaul/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { forever } from "../support/gate.ts";
import { agentFrom, kit } from "./kit.ts";

const [HOUR, DAY] = [3_600_000, 86_400_000];

describe("a caller", () => {
  test("sees the result, the artifacts, the progress and the usage", async () => {
    const task = await kit(async (task) => {
      await task.progress("Starting");
      await task.step("write", async (step) => {
        await pause(20);
        await step.progress("Writing");
        step.usage({ cost: 2 });
        for (const word of ["one ", "two"]) await step.artifact("a.md").append(word);
      });
      return { got: task.input.data, from: task.input.metadata.from };
    }).send({ n: 1 }, { metadata: { from: "here" } });

    expect(task).toMatchObject({
      state: "TASK_STATE_COMPLETED",
      text: "one two",
      data: { got: { n: 1 }, from: "here" },
      progress: ["Starting", "Writing"],
      usage: { cost: 2 },
    });
    expect([task.textOf("a.md"), task.textOf("b.md")]).toEqual(["one two", undefined]);
  });

  test("answers, is refused a bad answer, and authorizes", async () => {
    const task = await kit(async (task) => {
      const { data } = await task.ask("size", "Which size?", { schema: z.enum(["S", "M"]) });
      const { credential } = await task.authorize("shop", "Sign in");
      return `${data} ${credential.reveal().length}`;
    }).send("Buy");
    expect(task.question).toMatchObject({ name: "size", needs: "input", text: "Which size?" });

    await expect(task.answer("XL")).rejects.toMatchObject({ code: "INVALID_PARAMS" });
    await expect(task.authorize("token")).rejects.toThrow("is a question");
    expect((await task.answer("M")).question.needs).toBe("authorization");
    expect((await task.authorize("token")).text).toBe("M 5");
    await expect(task.answer("M")).rejects.toThrow("has ended");
  });

  test("can be anyone, and go on with a conversation", async () => {
    const run = async (task) => [task.caller, (await task.conversation("past")).length];
    const agent = kit(run, { caller: { id: "zoë", plan: "100%" } });
    const { contextId, data } = await agent.send("One");
    expect(data[0]).toMatchObject({ id: "zoë", plan: "100%" });
    expect((await agent.send("Two", { contextId })).data[1]).toBeGreaterThan(data[1]);
    expect((await agent.send("Three", { caller: { id: "bo" } })).data[0].id).toBe("bo");
  });

  test("cancels in the middle of a step", async () => {
    let signal: AbortSignal;
    const agent = kit((task) =>
      task.step("hang", (step) => {
        signal = step.signal;
        return forever();
      }),
    );
    const task = await agent.start("Go");
    expect(task.state).toBe("TASK_STATE_WORKING");
    await task.cancel("Too slow");
    expect([task.reason, signal.aborted]).toEqual(["Cancelled by tester: Too slow", true]);
  });

  test("is asked a question beside a step that never ends", async () => {
    const run = (task) => Promise.race([task.step("watch", forever), task.ask("ok", "OK?")]);
    const task = await kit((task) => run(task).then(({ text }) => text)).send("Go");
    expect((await task.answer("Yes")).text).toBe("Yes");
  });

  test("gets a bare reply as a completed task with no id", async () => {
    const task = await kit({ reply: () => "Hello", run() {} }).send("Hi");
    expect(task).toMatchObject({ id: undefined, state: "TASK_STATE_COMPLETED", text: "Hello" });
    await expect(task.answer("More")).rejects.toMatchObject({ code: "NO_TASK" });
  });

  test("downloads a file that is too large to be inline", async () => {
    const bytes = Buffer.alloc(2_000_000, "ab");
    const task = await kit(() => bytes).send("Go");
    expect(task.files[0].url).toBeDefined();
    expect(bytes.equals(await task.download(task.files[0]))).toBe(true);
  });

  test("runs tasks side by side", async () => {
    const agent = kit(async (task) => {
      await task.sleep("nap", task.input.text);
      return task.step("slow", () => pause(10, task.input.text), { timeout: "1m" });
    });
    const tasks = await Promise.all(["3h", "1h", "2h"].map((length) => agent.send(length)));
    expect(tasks.map(({ text }) => text)).toEqual(["3h", "1h", "2h"]);
  });
});

describe("an agent that throws", () => {
  const error = new RangeError("Out of stock");
  const raise = () => {
    throw error;
  };

  test.each([
    ["run", raise],
    ["a step", (task) => task.step("buy", raise)],
    ["reply", { reply: raise, run() {} }],
  ])("in %s fails the call with that very error", async (_, agent) => {
    await expect(kit(agent).send("Go")).rejects.toBe(error);
  });

  test("is also one that returns what cannot be sent", async () => {
    const agent = kit(() => ({ late: Promise.resolve(1) }));
    await expect(agent.send("Go")).rejects.toThrow("What run returned");
  });

  test("is reported once, and its task shows what a caller is told", async () => {
    const agent = kit(raise);
    await agent.send("Go").catch(() => {});
    await agent.skip("1s");
    expect(agent.tasks).toMatchObject([{ error, reason: expect.stringContaining("internal") }]);
  });

  test.each([
    ["fail", "TASK_STATE_FAILED"],
    ["reject", "TASK_STATE_REJECTED"],
  ])("on purpose, by task.%s, only ends its task", async (ending, state) => {
    const task = await kit((task) => task[ending]("No")).send("Go");
    expect(task).toMatchObject({ state, reason: "No", error: undefined, text: "" });
  });
});

describe("time", () => {
  test("is skipped over sleeps and the pauses between tries", async () => {
    const agent = kit(async (task) => {
      await task.sleep("short", "100ms");
      await task.sleep("long", "30d");
      const flaky = ({ attempt }) => (attempt < 3 ? Promise.reject(new Error("Busy")) : attempt);
      return task.step("flaky", flaky, { retry: { delay: "1h", maxDelay: "1d" } });
    });
    const began = agent.now;
    expect((await agent.send("Go")).data).toBe(3);
    expect(Math.floor((agent.now - began) / HOUR)).toBe(30 * 24 + 3);
  });

  test("is not skipped over a step that is at work", async () => {
    const run = (task) => task.step("slow", () => pause(120, "done"), { timeout: "1h" });
    expect((await kit(run).send("Go")).text).toBe("done");
  });

  test("passes by itself while a step hangs", async () => {
    const task = await kit((task) => task.step("hang", forever, { timeout: "60ms" })).send("Go");
    expect(task.reason).toContain("timed out");
  });

  test("is skipped to a question's timeout only on request", async () => {
    const told = [];
    const escalate = { to: "desk", after: "2h" };
    const agent = kit((task) => task.ask("ok", "OK?", { timeout: "1d", escalate }), {
      queues: { desk: { notify: ({ question }) => told.push(question) } },
    });
    const task = await agent.send("Go");
    await agent.skip("23h");
    expect([task.state, told]).toEqual(["TASK_STATE_INPUT_REQUIRED", ["ok"]]);
    await agent.skip("1h");
    expect(task.error).toBeInstanceOf(WaitTimeoutError);
  });

  test("brings each thing about at its own moment, up to the deadline", async () => {
    const days = [];
    const run = async (task) => {
      for (let day = 1; ; day++) {
        await task.sleep(`night ${day}`, "1d");
        await task.step(`day ${day}`, () => days.push(Math.floor((agent.now - began) / DAY)));
      }
    };
    const agent = kit({ run, deadline: "3.5d" }, { autoSkip: false });
    const began = agent.now;
    const task = await agent.send("Go");
    expect([task.state, days]).toEqual(["TASK_STATE_WORKING", []]);
    await agent.skip("1y");
    expect([task.reason, days]).toEqual([expect.stringContaining("deadline"), [1, 2, 3]]);
  });

  test.each([
    [{ timeout: "10m", retry: 2 }, "timed out"],
    [undefined, "stalled"],
  ])("can be skipped in the middle of a step with %j", async (options, reason) => {
    const agent = kit((task) => task.step("hang", forever, options));
    const task = await agent.start("Go");
    await agent.skip("2h", { midStep: true });
    expect(task.reason).toContain(reason);
  });
});

test("a mistake in the options is named, and so is a call after the close", async () => {
  const agent = agentFrom(() => {});
  expect(() => testAgent(agent, { delegate: {} })).toThrow("delegate");
  expect(() => testAgent(agent, { delegates: { a: { n: 1 } } })).toThrow("Use an agent");

  const closed = testAgent(agent);
  await expect(closed.skip("soon")).rejects.toThrow("not a duration");
  await closed.close();
  await expect(closed.send("Go")).rejects.toMatchObject({ code: "TEST_CLOSED" });
});

test("under node:test the process ends by itself, even with nothing closed", async () => {
  const file = new URL("plain-node.mjs", import.meta.url).pathname;
  const { stdout } = await promisify(execFile)(process.execPath, ["--test-reporter=tap", file]);
  expect(stdout).toContain("# pass 2\n# fail 0");
});

test("the caller asks for the extensions that are required, or for those that the test names", async () => {
  const extensions = [{ uri: "urn:a", required: true }, { uri: "urn:b" }];
  const fields = { extensions, run: (task) => task.extensions.join() };
  expect((await kit(fields).send("Go")).text).toBe("urn:a");
  const both = kit(fields, { extensions: ["urn:a", "urn:b"] });
  expect((await both.send("Go")).text).toBe("urn:a,urn:b");
});

test("what is no agent, such as its module, is refused by name", async () => {
  await expect(testAgent({ default: {} }).send("Go")).rejects.toThrow("what defineAgent");
});

test("time is not skipped over a long replay", async () => {
  const run = async (task) => {
    await Promise.all(Array.from({ length: 4000 }, (_, index) => task.step(`${index}`, () => {})));
    for (const name of "abc") await task.sleep(name, "1h");
  };
  const agent = kit(run, { autoSkip: false });
  const task = await agent.send("go");
  await agent.skip("181m");
  expect(task.state).toBe("TASK_STATE_COMPLETED");
});
