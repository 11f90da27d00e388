import { StepError } from "longhaul";
import { describe, expect, test } from "vitest";
import { forever, gate } from "../support/gate.ts";
import { startServer } from "../support/server.ts";
import { artifactText, stateOf, statusText } from "../support/wire.ts";

const resultData = (task) => task.artifacts.find((each) => each.name === "result").parts[0].data;
const thrown = (logs) => logs.find((line) => line.msg === "the agent threw").error.message;

describe("a step", () => {
  test("runs once, however often the task is replayed", async () => {
    let runs = 0;
    let steps = 0;
    const { wire } = await startServer(async (task) => {
      runs++;
      const number = await task.step("count", () => ++steps);
      await task.ask("one", "?");
      await task.ask("two", "?");
      return `step gave ${number}`;
    });

    const { id } = await wire.send("go");
    await wire.send("a", { taskId: id });
    expect(artifactText(await wire.send("b", { taskId: id }))).toBe("step gave 1");
    expect({ runs, steps }).toEqual({ runs: 3, steps: 1 });
  });

  test("gives the same stored form on the first run and on replay", async () => {
    const value = {
      date: new Date(5),
      map: new Map([[1, new Set(["a"])]]),
      big: 2n ** 70n,
      bytes: new Uint8Array([0, 255]),
      buffer: Buffer.from("pooled"),
      odd: [Number.NaN, -0, undefined, "nul\0 and lone \ud800"],
    };
    const seen = [];
    const { wire } = await startServer(async (task) => {
      seen.push(await task.step("make", () => value));
      await task.ask("pause", "?");
    });

    await wire.send("yes", { taskId: (await wire.send("go")).id });
    expect(seen).toStrictEqual([value, value]);
    expect(seen[0]).not.toBe(value);
  });

  test.each([
    ["a function", { nested: { fn() {} } }, ".nested.fn"],
    ["a class instance", new (class Point {})(), "cannot be stored"],
    ["a subclass of Map", new (class Cache extends Map {})(), "subclass of Map"],
  ])("refuses to store %s, and is not retried for it", async (_, value, words) => {
    let tries = 0;
    const { wire, logs } = await startServer((task) =>
      task.step("s", () => ++tries && value, { retry: 2 }),
    );
    expect(stateOf({ task: await wire.send("go") })).toBe("FAILED");
    expect(thrown(logs)).toContain(words);
    expect(tries).toBe(1);
  });

  test("refuses a result past the limit, naming it", async () => {
    const agent = (task) => task.step("s", () => "é".repeat(600));
    const { wire, logs } = await startServer(agent, { limits: { stepResultBytes: 1000 } });
    await wire.send("go");
    expect(thrown(logs)).toContain("1000 bytes (limits.stepResultBytes)");
  });

  test("throws its recorded error as a StepError, the first time too", async () => {
    const caught = [];
    let tries = 0;
    const { wire } = await startServer(async (task) => {
      await task
        .step("break", () => {
          tries++;
          throw Object.assign(new RangeError("too far"), { code: "E_FAR" });
        })
        .catch((error) =>
          caught.push([error instanceof StepError, error.name, error.message, error.code]),
        );
      await task.ask("pause", "?");
    });

    await wire.send("yes", { taskId: (await wire.send("go")).id });
    expect(caught).toEqual(Array(2).fill([true, "RangeError", "too far", "E_FAR"]));
    expect(tries).toBe(1);
  });

  test("is retried when asked, with one key and a rising attempt", async () => {
    const tries = [];
    const { wire } = await startServer((task) =>
      task.step(
        "flaky ✓",
        (step) => {
          tries.push([step.attempt, step.key]);
          if (step.attempt < 3) throw new Error("not yet");
          return "done";
        },
        { retry: { attempts: 3, delay: "5ms" } },
      ),
    );

    const task = await wire.send("go");
    const key = `${task.id}:flaky%20%E2%9C%93`;
    expect(artifactText(task)).toBe("done");
    expect(tries).toEqual([1, 2, 3].map((attempt) => [attempt, key]));
  });

  test("is not retried for an error that its policy does not cover", async () => {
    let tries = 0;
    const retry = { attempts: 5, delay: 1, when: (error) => error.message === "busy" };
    const fn = () => Promise.reject(new Error(++tries === 1 ? "busy" : "gone"));
    const { wire } = await startServer((task) =>
      task.step("s", fn, { retry }).catch((e) => e.message),
    );
    expect(artifactText(await wire.send("go"))).toBe("gone");
    expect(tries).toBe(2);
  });

  test("keeps its place in a retry policy across a restart", async () => {
    const attempts = [];
    const second = gate();
    const agent = (task) =>
      task.step(
        "s",
        async (step) => {
          attempts.push(step.attempt);
          if (attempts.length === 2) await second.pass();
          throw new Error("always");
        },
        { retry: { attempts: 3, delay: 1 } },
      );
    const first = await startServer(agent);
    const { id } = await first.wire.start();
    await second.reached;

    await (await first.restart()).wire.until(id, "FAILED");
    expect(attempts).toEqual([1, 2, 2, 3]);
  });

  test("times out even if it ignores its signal, with a reason that the caller can read", async () => {
    let signal = {};
    const { wire } = await startServer((task) =>
      task.step("slow", (step) => (signal = step.signal) && forever(), { timeout: "20ms" }),
    );
    expect(statusText(await wire.send("go"))).toBe('The step "slow" timed out after 20 ms');
    expect(signal.reason.name).toBe("TimeoutError");
  });

  test("stopped by a shutdown reaches no catch, uses no retry and runs again with its key", async () => {
    const started = gate();
    const tries = [];
    const caught = [];
    const agent = (task) =>
      task
        .step("s", async (step) => {
          tries.push([step.attempt, step.key]);
          if (tries.length > 1) return "second time";
          started.pass();
          await new Promise((_, reject) =>
            step.signal.addEventListener("abort", () => reject(step.signal.reason)),
          );
        })
        .catch((error) => caught.push(error));
    const first = await startServer(agent);
    const { id } = await first.wire.start();
    await started.reached;

    const { wire } = await first.restart();
    expect(artifactText(await wire.until(id, "COMPLETED"))).toBe("second time");
    expect(tries).toEqual(Array(2).fill([1, `${id}:s`]));
    expect(caught).toEqual([]);
  });

  test("left running when run returns is aborted", async () => {
    let signal = {};
    const { wire } = await startServer(async (task) => {
      task.step("left", (step) => (signal = step.signal) && forever());
      task.ask("unheard", "?");
      task.sleep("long", "1d");
    });
    expect(stateOf({ task: await wire.send("go") })).toBe("COMPLETED");
    expect(signal.aborted).toBe(true);
  });

  test("adds its usage to the task's, counting each try once", async () => {
    const { wire } = await startServer(async (task) => {
      await task.step("a", (step) => step.usage({ tokens: 100, unknown: undefined }));
      await task.ask("pause", "?");
      const flaky = (step) => {
        step.usage({ tokens: 100, cost: 0.5 });
        if (step.attempt === 1) throw new Error("again");
      };
      await task.step("b", flaky, { retry: { delay: 1 } });
    });
    const task = await wire.send("yes", { taskId: (await wire.send("go")).id });
    expect(task.metadata.usage).toEqual({ tokens: 300, cost: 1 });
  });
});

describe("a mistake in the agent's code says how to fix it", () => {
  const nothing = () => {};
  test.each([
    [
      "a repeated name",
      (task) => task.step("x", nothing).then(() => task.sleep("x", 1)),
      /"x" is used twice.*add the index/,
    ],
    [
      "a durable call inside a step",
      (task) =>
        task.step("outer", async () => {
          await new Promise((resolve) => setTimeout(resolve, 1));
          await task.ask("inner", "?");
        }),
      /task.ask was called inside the step "outer".*call it outside/,
    ],
    [
      "task.progress inside a step",
      (task) => task.step("s", () => task.progress("x")),
      /step.progress/,
    ],
    ["a misspelt option", (task) => task.step("s", nothing, { retries: 3 }), /"retries"/],
    ["a duration with no unit", (task) => task.sleep("s", "10"), /"10", which is not a duration/],
    [
      "a missing prompt",
      (task) => task.ask("Go on?"),
      /prompt of task.ask\("Go on\?"\) is missing/,
    ],
    ["a missing name", (task) => task.step(nothing), /the name of a task.step/],
    ["a result that JSON would change", () => ({ seen: new Set([1]) }), /"seen" is a Set/],
  ])("%s", async (_, run, message) => {
    const { wire, logs } = await startServer(run);
    expect(statusText(await wire.send("go"))).toBe("The agent failed with an internal error");
    expect(thrown(logs)).toMatch(message);
  });

  test("a branch that runs beside a step is not taken to be inside it", async () => {
    const slow = gate();
    const { wire } = await startServer((task) =>
      Promise.all([
        task.step("slow", () => slow.pass().then(() => 1)),
        task.step("a", nothing).then(() => task.step("b", () => slow.open() ?? 2)),
      ]),
    );
    expect(resultData(await wire.send("go"))).toEqual([1, 2]);
  });
});

describe("how run ends", () => {
  test.each([
    ["text", "hi", [{ text: "hi" }]],
    ["data", { text: "hi", n: 1 }, [{ data: { text: "hi", n: 1 } }]],
    ["false", false, [{ data: false }]],
    ["null", null, [{ data: null }]],
    ["bytes", new Uint8Array([1, 2]), [{ raw: "AQI=" }]],
    [
      "parts",
      [{ text: "a" }, { url: "urn:x", filename: "x" }],
      [{ text: "a" }, { url: "urn:x", filename: "x" }],
    ],
  ])("returned %s becomes the artifact result", async (_, value, parts) => {
    const { wire } = await startServer(() => value);
    expect((await wire.send("go")).artifacts).toEqual([
      { artifactId: "result", name: "result", parts },
    ]);
  });

  test.each([
    ["reject", "REJECTED"],
    ["fail", "FAILED"],
  ])("task.%s ends the task at once, even if it is caught", async (method, state) => {
    let ranAfter = false;
    const { wire } = await startServer(async (task) => {
      try {
        task[method]("Not today");
      } catch {}
      await task.step("after", () => (ranAfter = true));
    });
    const task = await wire.send("go");
    expect([stateOf({ task }), statusText(task), ranAfter]).toEqual([state, "Not today", false]);
  });

  test("a step that run did not wait for is named in the log", async () => {
    const { wire, logs } = await startServer(async (task) => {
      await task.step("finished", () => 1);
      task.step("forgotten", () => new Promise(() => {}));
    });
    await wire.send("go");
    expect(logs.filter(({ step }) => step)).toMatchObject([{ level: 40, step: "forgotten" }]);
  });

  test("an ending with no reason says so", async () => {
    const { wire } = await startServer((task) => task.reject());
    expect(statusText(await wire.send("go"))).toBe("No reason was given");
  });

  test("an exception's text goes to the log and never to the caller", async () => {
    const { wire, logs } = await startServer((task) =>
      task.step("s", () => Promise.reject(new Error("password=hunter2"))),
    );
    const task = await wire.send("go");
    expect(JSON.stringify(await (await wire.replay(task.id)).all())).not.toContain("hunter2");
    expect(thrown(logs)).toBe("password=hunter2");
  });
});
