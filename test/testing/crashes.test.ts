import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { setTimeout as pause } from "node:timers/promises";
import { CrashTestError, crashTest } from "longhaul/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { executorOf } from "../sdk/publisher.mjs";
import { agentOf, asks } from "../sdk/scene.ts";
import { listen } from "../support/listen.ts";
import { agentFrom } from "./kit.ts";

const send = (agent) => agent.send("Go");
const crash = (fields, options, scenario = send) => crashTest(agentFrom(fields), scenario, options);
const noop = () => {};

async function finding(attempt) {
  const error = await attempt.then(noop, (thrown) => thrown);
  expect(error).toBeInstanceOf(CrashTestError);
  return error;
}

/** Takes one step or another. Neither gives a result, and the task ends the same. */
const branchOn = (decide) => (task) => task.step(decide() ? "one" : "other", noop);

describe("it catches", () => {
  test.each([
    ["a rare throw of the dice", () => Math.random() < 0.0001, "Math.random()"],
    ["a common one", () => Math.random() < 0.9999, "Math.random()"],
    ["a band of them", () => Math.abs(Math.random() - 0.5) < 0.07, "Math.random()"],
    ["an even millisecond", () => Date.now() % 2 === 0, "Date.now()"],
    [
      "a date to come",
      (
        (end) => () =>
          Date.now() > end
      )(Date.now() + 9e9),
      "Date.now()",
    ],
    ["the day of the week", () => new Date().getDay() === 3, "new Date()"],
  ])("a branch on %s, and says where it is read", async (_, decide, source) => {
    const { code, message } = await finding(crash(branchOn(decide)));
    expect(code).toBe("NON_DETERMINISTIC");
    expect(message).toContain(`read outside a step: ${source} at ${import.meta.filename}:`);
  });

  test("a branch on how long a step took", async () => {
    const run = async (task) => {
      const began = Date.now();
      await task.step("work", noop);
      if (Date.now() - began > 60_000) await task.step("apologise", noop);
    };
    expect((await finding(crash(run))).message).toContain('task.step("apologise")');
  });

  test("a branch on a counter outside run", async () => {
    let runs = 0;
    expect((await finding(crash(branchOn(() => runs++ % 2)))).code).toBe("NON_DETERMINISTIC");
  });

  test("a step that only the process's first task takes", async () => {
    let isWarm = false;
    const run = async (task) => {
      if (!isWarm) await task.step("warm up", noop);
      isWarm = true;
    };
    expect((await finding(crash(run))).message).toMatch(/^Even with no crash.*"warm up"/s);
  });

  test("a step that only a replay takes, in a task that is left waiting", async () => {
    const seen = new Set();
    const run = async (task) => {
      if (seen.has(task.id)) await task.step("again", noop);
      seen.add(task.id);
      await task.ask("ok", "OK?");
    };
    expect((await finding(crash(run))).message).toContain('on replay: task.step("again")');
  });

  test.each([
    ["a step's name", (task) => task.step(`step ${task.id}${randomUUID()}`, noop)],
    ["the result", () => randomUUID()],
    ["an artifact", (task) => task.artifact("id", randomUUID())],
    ["a question", (task) => task.ask("ok", randomUUID())],
    ["the reason", (task) => task.fail(randomUUID())],
  ])("a random id in %s", async (_, run) => {
    expect((await finding(crash(run))).code).toBe("NON_DETERMINISTIC");
  });

  test("a step that passes its work on in a variable, and says where, what and how to mend it", async () => {
    const run = async (task) => {
      let total = 0;
      await task.step("add", () => void (total = 7));
      return task.step("bill", () => total);
    };
    const error = await finding(crash(run));
    expect(error.boundary).toBe('just after the commit of the result of task.step("add")');
    expect(error.message.split("\n")).toEqual([
      `After a crash ${error.boundary}, the result of task.step("bill") was not the same:`,
      "  with no crash:  7",
      "  with the crash: 0",
      expect.stringMatching(/^Likely fix: Pass on what a step makes by returning it/),
    ]);
  });

  test("a random id that is passed on in a variable", async () => {
    const run = async (task) => {
      let id;
      await task.step("make", () => void (id = randomUUID()));
      return task.step("order", () => `order ${id}`);
    };
    expect((await finding(crash(run))).message).toContain("with the crash: 'order undefined'");
  });

  test("an executor that is not declared safe to run again, and passes one that is", async () => {
    const executor = executorOf(asks("INPUT_REQUIRED"));
    expect((await finding(crashTest(agentOf(executor), send))).hint).toContain("afterCrash");
    await crashTest(agentOf(executor, { afterCrash: "rerun" }), send);
  });

  test("memory that a restart loses, if the agent is made afresh", async () => {
    const make = () => {
      const cache = new Map();
      return agentFrom(async (task) => {
        await task.step("load", () => void cache.set("price", 3));
        await task.step("use", () => cache.get("price").toFixed());
      });
    };
    const { code, cause } = await finding(crashTest(make, send));
    expect([code, cause]).toEqual(["OUTCOME_CHANGED", expect.any(TypeError)]);
  });

  test.each([
    ["before a step", (mail, task) => mail().then(() => task.step("work", noop))],
    ["after the last", (mail, task) => task.step("work", noop).then(mail)],
    ["beside one", (mail, task) => Promise.all([task.step("work", () => pause(9)), mail()])],
  ])("an effect %s", async (_, work) => {
    const sent = [];
    const mail = async () => void sent.push(await pause(2, "mail"));
    const run = async (task) => void (await work(mail, task));
    const { code, message } = await finding(crash(run, { effects: async () => sent }));
    expect(code).toBe("EFFECT_OUTSIDE_STEP");
    expect(message).toMatch(/after the replay: .*'mail'.*\nLikely fix: Move it into a step/);
  });

  test("a POST outside a step with no probe, and lets one in a step pass", async () => {
    const { url } = await listen(createServer((_, response) => response.end()));
    const post = async () => (await fetch(`${url}/pay?key=secret`, { method: "POST" })).status;
    expect((await finding(crash(post))).message).toContain(`POST ${url}/pay at `);
    await crash((task) => task.step("pay", post));
  });

  test("a step that is not safe to repeat, if the scenario says what must hold", async () => {
    let charges;
    const run = (task) => task.step("charge", () => void charges.add(randomUUID()));
    const scenario = async (agent) => {
      charges = new Set();
      await send(agent);
      expect(charges.size).toBe(1);
    };
    const { boundary } = await finding(crash(run, {}, scenario));
    expect(boundary).toBe('just before the commit of the result of task.step("charge")');
  });
});

describe("it passes", () => {
  test("an agent that uses every operation, having crashed it on both sides of each commit", async () => {
    const run = async (task) => {
      const retry = ({ attempt }) => (attempt < 2 ? Promise.reject(new Error("Busy")) : attempt);
      await Promise.all([task.step("flaky", retry, { retry: 1 }), task.sleep("nap", "1d")]);
      const { data } = await task.ask("size", "Which?", { schema: z.enum(["S", "M"]) });
      const { credential } = await task.authorize("shop", "Sign in");
      await task.artifact("past", (await task.conversation("past")).length);
      return `${data} ${credential.reveal().length} ${task.id.length}`;
    };
    const { crashes, varying } = await crash({ run, deduplicate: false }, {}, async (agent) => {
      const task = await (await send(agent)).answer("M");
      expect((await task.authorize("token")).text).toBe("M 5 36");
    });

    expect(varying).toEqual([]);
    for (const commit of [
      "the new task",
      'the result of task.step("flaky")',
      'the result of task.sleep("nap")',
      'the question "size"',
      'the result of task.ask("size")',
      'the result of task.authorize("shop")',
      'the result of task.artifact("past")',
      "the task's end",
    ]) {
      expect(crashes).toContain(`just before the commit of ${commit}`);
      expect(crashes).toContain(`just after the commit of ${commit}`);
    }
  });

  test("a delegation that is cancelled, and its stand-in gets one task", async () => {
    const run = (task) => task.delegate("job", { to: "helper", message: "Go" });
    const delegates = { helper: (task) => task.ask("ok", "OK?") };
    await crash(run, { delegates }, async (agent) => {
      await (await send(agent)).cancel();
      expect(await agent.delegated("helper")).toMatchObject([{ state: "TASK_STATE_CANCELED" }]);
    });
  });

  test("steps that give the time, ids and coin tosses, and what follows from them", async () => {
    const run = async (task) => {
      const { id, at } = await task.step("make", () => ({ id: randomUUID(), at: new Date() }));
      const isHeads = await task.step("toss", () => Math.random() < 0.5);
      await task.step(isHeads ? `heads ${id}` : "tails", noop);
      return isHeads ? at.toISOString() : task.reject(id);
    };
    expect((await crash(run)).varying).toContain('the result of task.step("make")');
  });

  test("a step that is cut short and runs again with its key", async () => {
    let keys;
    let repeats = 0;
    const run = (task) => task.step("charge", ({ key }) => pause(2).then(() => keys.push(key)));
    await crash(run, { effects: () => keys }, async (agent) => {
      keys = [];
      await send(agent);
      expect(new Set(keys).size).toBe(1);
      repeats += keys.length - 1;
    });
    expect(repeats).toBeGreaterThan(0);
  });

  test("a race that a crash lets the other step win", async () => {
    const started = new Set();
    const run = (task) => {
      const isFirstTry = ({ key }) => !started.has(key) && started.add(key);
      return Promise.race([
        task.step("hare", (step) => (isFirstTry(step) ? "hare" : pause(1e6, 0, step))),
        task.step("tortoise", (step) => (isFirstTry(step) ? pause(1e6, 0, step) : "tortoise")),
      ]);
    };
    const winners = new Set();
    await crash(run, {}, async (agent) => winners.add((await send(agent)).text));
    expect(winners).toEqual(new Set(["hare", "tortoise"]));
  });

  test("a look at the clock that decides nothing, and puts the globals back", async () => {
    const globals = [Date, Math.random, fetch];
    await crash(async (task) => {
      await task.progress(`Started at ${new Date().toISOString()}`);
      await task.sleep("until the hour", 3_600_000 - (Date.now() % 3_600_000));
      return task.step("year", () => new Date() instanceof Date && new Date().getFullYear());
    });
    expect([Date, Math.random, fetch]).toEqual(globals);
  });

  test("hundreds of chunks as one commit", async () => {
    const stream = (count) => (task) =>
      task.step("write", async (step) => {
        for (let index = 0; index < count; index++) {
          await step.artifact("story").append(`${index} `);
          if (index % 50 === 0) await pause(5);
        }
      });
    const { crashes, runs } = await crash(stream(400));
    expect(crashes).toContain("just after the commit of a chunk");
    expect(runs).toBeLessThanOrEqual(12);
  });

  test("a step that is named after the message, and compares the large file that it makes", async () => {
    const run = (task) =>
      task.step(task.input.message.messageId, (step) =>
        step.artifact("file").append(Buffer.alloc(300_000)),
      );
    const { varying } = await crash(run);
    expect(varying).not.toContain('the artifact "file"');
  });

  test("a bare reply", async () => {
    const { crashes } = await crash({ reply: () => "Hello", run: noop });
    expect(crashes).toHaveLength(2);
  });
});

test("a scenario that fails with no crash throws its own error, and an empty one is refused", async () => {
  const error = new Error("Wrong");
  await expect(crash(noop, {}, () => Promise.reject(error))).rejects.toBe(error);
  await expect(crash(noop, {}, noop)).rejects.toMatchObject({ code: "EMPTY_SCENARIO" });
});
