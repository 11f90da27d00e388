import { WaitTimeoutError } from "longhaul";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { forever, gate } from "../support/gate.ts";
import { inspectStore, movableClock, startServer } from "../support/server.ts";
import { artifactText, stateOf, statusText } from "../support/wire.ts";

const QUESTION = "urn:longhaul:question";
const HOUR = 3_600_000;

describe("ask", () => {
  test("parks the task with no lease, and resolves to the answer shaped like the input", async () => {
    let answer = {};
    const running = await startServer(async (task) => {
      answer = await task.ask("colour", "Which colour?");
    });
    const paused = await running.wire.send("go");
    expect([stateOf({ task: paused }), statusText(paused)]).toEqual([
      "INPUT_REQUIRED",
      "Which colour?",
    ]);

    const row = await inspectStore(running).tasks.get(paused.id);
    expect(row.holder).toBeNull();
    expect(row.dueAt - row.statusAt).toBe(24 * HOUR);

    const parts = [{ text: "red" }, { data: { hex: "f00" } }, { raw: "aGk=", filename: "a.txt" }];
    await running.wire.send(parts, { taskId: paused.id, metadata: { by: "form" } });
    expect(answer).toMatchObject({ text: "red", data: { hex: "f00" }, metadata: { by: "form" } });
    expect([answer.files[0].filename, await answer.files[0].readText()]).toEqual(["a.txt", "hi"]);
  });

  test("refuses an answer that fails its schema, with the reason, and stays open across a restart", async () => {
    let steps = 0;
    const first = await startServer(async (task) => {
      const most = await task.step("limit", () => ++steps + 9);
      const schema = z.object({
        count: z.number().refine((count) => count <= most, `at most ${most}`),
      });
      return (await task.ask("count", "How many?", { schema })).data;
    });
    const paused = await first.wire.send("go");
    expect(paused.status.message.metadata[QUESTION].schema.required).toEqual(["count"]);

    const { wire } = await first.restart();
    await expect(wire.send([{ data: { count: 11 } }], { taskId: paused.id })).rejects.toMatchObject(
      {
        code: -32602,
        message: expect.stringContaining("count: at most 10"),
      },
    );
    expect(await wire.get(paused.id)).toEqual(paused);

    const done = await wire.send([{ data: { count: 10, extra: true } }], { taskId: paused.id });
    expect([done.artifacts[0].parts[0].data, steps]).toEqual([{ count: 10 }, 1]);
  });

  test.each([
    [z.enum(["yes", "no"]), " yes\n", "yes"],
    [z.number(), "42", 42],
    [z.string(), "42", "42"],
    [z.object({ ok: z.boolean() }), '{"ok": true}', { ok: true }],
    [z.coerce.date(), "2027-01-02", new Date("2027-01-02")],
  ])("reads a typed answer through its schema (%#)", async (schema, typed, expected) => {
    let data = {};
    const { wire } = await startServer(async (task) => {
      ({ data } = await task.ask("q", "?", { schema }));
    });
    await wire.send(typed, { taskId: (await wire.send("go")).id });
    expect(data).toEqual(expected);
  });

  test("O1: unanswered, ends the task with a reason, and a late answer changes nothing", async () => {
    const { wire } = await startServer((task) => task.ask("approve", "?", { timeout: "700ms" }));
    const { id } = await wire.start();
    const failed = await wire.until(id, "FAILED");
    expect(statusText(failed)).toBe('Timed out: no answer to "approve" came within 700 ms');

    await expect(wire.send("yes", { taskId: id })).rejects.toMatchObject({ code: -32004 });
    expect(await wire.get(id)).toEqual(failed);
  });

  test("throws a timeout that the agent can catch, on replay too", async () => {
    const { wire } = await startServer(async (task) => {
      const timedOut = await task
        .ask("a", "?", { timeout: 1 })
        .catch((e) => e instanceof WaitTimeoutError);
      await task.ask("b", "Second");
      return `${timedOut}`;
    });
    const { id } = await wire.start();
    await expect.poll(async () => statusText(await wire.get(id))).toBe("Second");
    expect(artifactText(await wire.send("x", { taskId: id }))).toBe("true");
  });

  test("refuses an answer that comes after the timeout, even before the timeout is recorded", async () => {
    const clock = movableClock();
    const { wire } = await startServer(
      {
        concurrency: 1,
        run: (task) => (task.input.text === "hog" ? forever() : task.ask("q", "?")),
      },
      { clock },
    );
    const { id } = await wire.send("go");
    await wire.until((await wire.start("hog")).id, "WORKING");
    clock.advance(25 * HOUR);
    await expect(wire.send("yes", { taskId: id })).rejects.toThrow('The question "q" is not open');
  });

  test("shows one question at a time, and refuses an answer that names an earlier one", async () => {
    const { wire } = await startServer(async (task) => {
      const answers = await Promise.all([task.ask("a", "A?"), task.ask("b", "B?")]);
      return answers.map((answer) => answer.text).join();
    });
    const { id, status } = await wire.send("go");
    const naming = (name) => ({ taskId: id, metadata: { [QUESTION]: name } });
    expect(status.message.parts).toEqual([{ text: "A?" }]);

    expect(statusText(await wire.send("1", naming("a")))).toBe("B?");
    await expect(wire.send("stale", naming("a"))).rejects.toMatchObject({ code: -32004 });
    expect(artifactText(await wire.send("2", naming("b")))).toBe("1,2");
  });

  test("is answered while a step streams beside it, with no progress hiding it and no rerun", async () => {
    let runs = 0;
    let answered = false;
    let chunks = 0;
    const { wire } = await startServer(async (task) => {
      runs++;
      await Promise.all([
        task.ask("q", "Go on?").then(() => (answered = true)),
        task.step("stream", async (step) => {
          const out = step.artifact("out");
          while (!answered) {
            await out.append(`${chunks++},`);
            await step.progress("busy");
            await new Promise(setImmediate);
          }
        }),
      ]);
    });
    const { id } = await wire.send("go");
    await expect.poll(() => chunks).toBeGreaterThan(50);
    expect(statusText(await wire.get(id))).toBe("Go on?");

    const done = await wire.send("yes", { taskId: id });
    expect(artifactText(done, "out")).toBe(
      Array.from({ length: chunks }, (_, i) => `${i},`).join(""),
    );
    expect(runs).toBe(1);
  });

  test("of an answer, a timeout and a cancel, exactly one wins", async () => {
    const { wire } = await startServer((task) =>
      task.ask("q", "?", { timeout: Number(task.input.text) }).then(() => "answered"),
    );
    await Promise.all(
      Array.from({ length: 40 }, async (_, index) => {
        const { id } = await wire.send(`${index * 4}`);
        const [answer, cancel] = await Promise.allSettled([
          wire.send("yes", { taskId: id }),
          index % 3 === 0 ? wire.cancel(id) : Promise.reject(),
        ]);
        const events = await (await wire.replay(id)).all();
        const end = stateOf(events.at(-1));

        const answers = events.filter(
          (event) => event.statusUpdate?.metadata["urn:longhaul:answer"],
        );
        expect(answers).toHaveLength(answer.status === "fulfilled" ? 1 : 0);
        if (cancel.status === "fulfilled") expect(end).toBe("CANCELED");
        else expect(end).toBe(answer.status === "fulfilled" ? "COMPLETED" : "FAILED");
      }),
    );
  });
});

describe("sleep", () => {
  test("parks, and wakes at the first time it was given, across a restart", async () => {
    const clock = movableClock();
    const first = await startServer((task) => task.sleep("nap", "40d").then(() => "awake"), {
      clock,
    });
    const { id } = await first.wire.start();
    await expect.poll(async () => (await inspectStore(first).tasks.get(id)).holder).toBeNull();

    clock.advance(39 * 24 * HOUR);
    const { wire } = await first.restart();
    expect(stateOf({ task: await wire.get(id) })).toBe("WORKING");
    clock.advance(24 * HOUR);
    expect(artifactText(await wire.until(id, "COMPLETED"))).toBe("awake");
  });

  test("a loop of short ones does not replay the task each time", async () => {
    let runs = 0;
    const { wire } = await startServer(async (task) => {
      runs++;
      for (let index = 0; index < 20; index++) await task.sleep(`nap-${index}`, 1);
    });
    expect([stateOf({ task: await wire.send("go") }), runs]).toEqual(["COMPLETED", 1]);
  });

  test("a task that would cost more to replay sits out a longer one", async () => {
    let runs = 0;
    const { wire } = await startServer(async (task) => {
      runs++;
      await Promise.all(Array.from({ length: 200 }, (_, index) => task.step(`${index}`, () => {})));
      await task.sleep("nap", 700);
    });
    expect([stateOf({ task: await wire.send("go") }), runs]).toEqual(["COMPLETED", 1]);
  });

  test("waits that all ran out during downtime end in the order they fell due", async () => {
    const clock = movableClock();
    const order = [];
    const running = await startServer(
      (task) =>
        Promise.all([
          task.sleep("3h", "3h").then(() => order.push("3h")),
          task.ask("2h", "?", { timeout: "2h" }).catch(() => order.push("2h")),
          task.sleep("1h", "1h").then(() => order.push("1h")),
        ]),
      { clock },
    );
    const { id } = await running.wire.send("go");
    clock.advance(4 * HOUR);
    await running.wire.until(id, "COMPLETED");
    expect(order).toEqual(["1h", "2h", "3h"]);
  });

  test("a branch that awaited something unrecorded carries on after the task has parked", async () => {
    const outside = gate();
    const running = await startServer((task) =>
      Promise.race([
        task.sleep("long", "1h"),
        outside.pass().then(() => task.step("late", () => "late")),
      ]),
    );
    const { id } = await running.wire.start();
    await expect.poll(async () => (await inspectStore(running).tasks.get(id)).holder).toBeNull();

    outside.open();
    expect(artifactText(await running.wire.until(id, "COMPLETED"))).toBe("late");
  });

  test("such a branch runs nothing once the task has been cancelled", async () => {
    const outside = gate();
    let ran = false;
    const { wire } = await startServer((task) =>
      task.input.text === "after"
        ? "done"
        : Promise.race([
            task.ask("q", "?"),
            outside.pass().then(() => task.step("late", () => (ran = true))),
          ]),
    );
    const { id } = await wire.send("go");
    await wire.cancel(id);
    outside.open();
    await wire.send("after");
    expect([ran, stateOf({ task: await wire.get(id) })]).toEqual([false, "CANCELED"]);
  });
});

describe("limits on time", () => {
  test.each([
    ["runs", () => forever()],
    ["is parked", (task) => task.ask("q", "?")],
  ])("O1: a task that %s past its deadline fails with that reason", async (_, run) => {
    const { wire } = await startServer({ deadline: "150ms", run });
    const failed = await wire.until((await wire.start()).id, "FAILED");
    expect(statusText(failed)).toBe("The task passed its deadline of 150 ms");
  });

  test("O1: a stalled task fails and frees its slot, and its late result changes nothing", async () => {
    const stuck = gate();
    const { wire } = await startServer({
      stallTimeout: "1s",
      concurrency: 1,
      run: (task) => (task.input.text === "stall" ? task.step("s", () => stuck.pass()) : "next"),
    });
    const { id } = await wire.start("stall");
    expect(artifactText(await wire.send("other"))).toBe("next");

    const failed = await wire.get(id);
    expect(statusText(failed)).toBe("The task stalled: no progress for 1 second");
    stuck.open();
    await wire.send("other");
    expect(await wire.get(id)).toEqual(failed);
  });

  test("parked time is no stall, and a step with its own timeout is bound by that", async () => {
    const { wire } = await startServer({
      stallTimeout: "1s",
      async run(task) {
        await task.sleep("nap", "1.2s");
        await task.step("slow", forever, { timeout: "1.2s" });
      },
    });
    expect(statusText(await wire.send("go"))).toContain('The step "slow" timed out');
  });
});
