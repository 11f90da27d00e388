/** Things that agents' authors really write. */

import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { forever, gate } from "../support/gate.ts";
import { countRows, inspectStore, startServer } from "../support/server.ts";
import { artifactText, stateOf, statusText } from "../support/wire.ts";

const BIG = { raw: randomBytes(3_000_000).toString("base64") };

describe("a question that is shown", () => {
  test("is not displaced by one that a replay reaches first, and its file is stored once", async () => {
    let runs = 0;
    const running = await startServer(async (task) => {
      runs++;
      const second = task.sleep("nap", "700ms").then(() => task.ask("B", "Delete everything?"));
      const answers = await Promise.all([
        task.ask("A", [{ text: "Is this draft OK?" }, BIG]),
        second,
      ]);
      return answers.map(({ text }) => text).join();
    });
    const { wire } = running;
    const { id } = await wire.send("go");
    const isParkedOnIt = async () =>
      (await inspectStore(running).tasks.get(id)).dueAt > Date.now() + 3_600_000;
    await expect.poll(isParkedOnIt).toBe(true);

    const next = await wire.send("draft is fine", { taskId: id });
    expect(statusText(next)).toBe("Delete everything?");
    expect(artifactText(await wire.send("no", { taskId: id }))).toBe("draft is fine,no");
    expect([runs > 1, await countRows(running, "blobs")]).toEqual([true, 1]);
  });

  test("times out when it was first due, though each replay is slow to reach it", async () => {
    const { wire } = await startServer(async (task) => {
      const limit = task.sleep("limit", "1h").then(() => "limit");
      await sleep(20);
      return Promise.race([task.ask("q", "?", { timeout: "700ms" }), limit]);
    });
    const failed = await wire.until((await wire.start()).id, "FAILED");
    expect([statusText(failed), failed.history.length]).toEqual([
      expect.stringContaining("Timed out"),
      2,
    ]);
  });
});

describe("a timer that is not being awaited does not park the task", () => {
  test("while it awaits something else, so a shutdown hands it back", async () => {
    const outside = gate();
    const first = await startServer(async (task) => {
      const limit = task.sleep("limit", "1h");
      await outside.pass();
      return Promise.race([task.step("work", () => "in time"), limit]);
    });
    const { id } = await first.wire.start();
    await expect.poll(() => countRows(first, "checkpoints")).toBe(1);

    const { wire } = await first.restart();
    outside.open();
    expect(artifactText(await wire.until(id, "COMPLETED"))).toBe("in time");
  });

  test("nor does one that lost a race, while a large result is stored", async () => {
    const releases = [];
    const tamper = (adapter) => ({
      ...adapter,
      commit(batch) {
        releases.push(...batch.filter((each) => each.schedule?.kind === "release"));
        return adapter.commit(batch);
      },
    });
    const run = (task) =>
      Promise.race([task.step("s", () => 1), task.sleep("limit", "1h")]).then(() => BIG);
    const { wire } = await startServer(run, { tamper });
    expect([stateOf({ task: await wire.send("go") }), releases]).toEqual(["COMPLETED", []]);
  });
});

describe("a call that is not awaited", () => {
  test("still publishes its large artifact", async () => {
    const { wire } = await startServer((task) => task.artifact("file", BIG) && "ok");
    expect((await wire.send("go")).artifacts.map(({ name }) => name)).toEqual(["file", "result"]);
  });

  test("has its mistake or its failure logged", async () => {
    const { wire, logs } = await startServer(async (task) => {
      task.artifact("bad", new Map());
      task.step("broken", () => Promise.reject(new Error("unheard")));
      await task.sleep("nap", 5);
    });
    await wire.send("go");
    const messages = logs.flatMap((line) => line.error?.message ?? []);
    expect(messages.sort()).toEqual([expect.stringContaining("is a Map"), "unheard"]);
  });

  test.each([
    ["task.fail in it does not end the process", 'task.fail("Too slow")', { stdout: "Too slow\n" }],
    ["any other error in it still does", "null.broken", { code: 1 }],
  ])("under serve(): %s", async (_, action, expected) => {
    const script = `
      import { serve } from "longhaul";
      import { connect } from "longhaul/client";
      const run = (task) => void task.sleep("limit", 5).then(() => ${action}) ?? task.step("s", () => new Promise(() => {}));
      const server = await serve({ agents: [{ name: "a", description: "a", run }], port: 0, store: "memory", log: "silent" });
      const { task } = await (await (await connect(server.url)).send("go")).result().catch((error) => error);
      console.log(task.status.message.parts[0].text);
      await server.close();`;
    const args = ["--input-type=module", "--eval", script];
    expect(await promisify(execFile)(process.execPath, args).catch((error) => error)).toMatchObject(
      expected,
    );
  });
});

test("a try that timed out can neither end the task nor start a step", async () => {
  const [late, tried] = [gate(), gate()];
  let ranNested = false;
  const { wire } = await startServer((task) =>
    task.step(
      "s",
      async (step) => {
        if (step.attempt === 2) return late.open() ?? tried.reached.then(() => "second try");
        await late.pass();
        await task.step("nested", () => (ranNested = true)).catch(() => {});
        tried.pass();
        task.fail("From the first try");
      },
      { timeout: "1s", retry: { delay: 1 } },
    ),
  );
  expect([artifactText(await wire.send("go")), ranNested]).toEqual(["second try", false]);
});

test("a schema may throw on a bad answer, and give a class instance for a good one", async () => {
  class Address {
    constructor(text) {
      this.host = new URL(text).host;
    }
  }
  const schema = z.string().transform((text) => new Address(text));
  const { wire } = await startServer(async (task) => {
    const { data } = await task.ask("where", "?", { schema });
    return `${data instanceof Address} ${data.host}`;
  });
  const { id } = await wire.send("go");
  await expect(wire.send("nowhere", { taskId: id })).rejects.toMatchObject({ code: -32602 });
  expect(artifactText(await wire.send("https://example.com", { taskId: id }))).toBe(
    "true example.com",
  );
});

describe("odd values", () => {
  test("an empty delta adds nothing to a stream", async () => {
    const { wire } = await startServer((task) =>
      task.step("s", async (step) => {
        for (const delta of ["a", null, undefined, "b"]) await step.artifact("out").append(delta);
      }),
    );
    expect((await wire.send("go")).artifacts[0].parts).toEqual([{ text: "ab" }]);
  });

  test("a view stores only its own elements", async () => {
    const view = new Float32Array(100_000).fill(1).subarray(0, 2);
    const run = async (task) => [...(await task.step("s", () => view))].join();
    const { wire } = await startServer(run, { limits: { stepResultBytes: 1000 } });
    expect(artifactText(await wire.send("go"))).toBe("1,1");
  });

  test.each([
    [
      "bytes inside data",
      (task) => task.artifact("a", { file: Buffer.from("x") }),
      '"file" is a Uint8Array',
    ],
    [
      "an async retry test",
      (task) => task.step("s", forever, { retry: { when: async () => false } }),
      "must not be async",
    ],
  ])("%s are refused", async (_, call, words) => {
    const { wire } = await startServer((task) => call(task).catch((error) => error.message));
    expect(artifactText(await wire.send("go"))).toContain(words);
  });
});
