/** A caller that has been asleep, or whose agent has been restored from a backup meanwhile. */

import { join } from "node:path";
import { connect } from "longhaul/client";
import { createReceiver } from "longhaul/receiver";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { copySqlite } from "../../src/store/sqlite/archive.ts";
import { forever } from "../support/gate.ts";
import { localWebhooks, startHook, startWithHook } from "../support/hook.ts";
import { snapshot, startMockAgent, taskOf } from "../support/mock-agent.ts";
import { QUICK, readAll } from "../support/reader.ts";
import { startServer } from "../support/server.ts";
import { tempDir } from "../support/temp.ts";
import { artifactText, stateOf } from "../support/wire.ts";

const HOUR = 3_600_000;

/** Puts the caller's clocks forward. On Linux, only the time of day runs while a machine sleeps. */
function sleepFor(ms, clocks = [Date, performance]) {
  for (const clock of clocks) {
    const start = clock.now();
    const spy = vi.spyOn(clock, "now").mockReturnValue(start + ms);
    onTestFinished(() => spy.mockRestore());
  }
}

describe("a send whose reply was lost", () => {
  /** The network is down for one try after `meanwhile`. */
  async function sendThrough(meanwhile, options) {
    const runs = new Set();
    const { server } = await startServer((task) => void runs.add(task.id));
    let posts = 0;
    async function lossy(url, init) {
      const turn = init.method === "POST" && ++posts;
      if (turn === 2) throw new TypeError("fetch failed", { cause: { code: "ENETUNREACH" } });
      const response = await fetch(url, init);
      if (turn !== 1) return response;
      await response.text();
      meanwhile();
      throw new TypeError("fetch failed", { cause: { code: "ECONNRESET" } });
    }
    const agent = await connect(server.url, { ...QUICK, fetch: lossy });
    return { runs, outcome: await agent.send("go", options).catch((error) => error) };
  }

  const twoDays = () => sleepFor(48 * HOUR, [Date]);

  test("is not repeated once the agent may have forgotten it", async () => {
    const { runs, outcome } = await sendThrough(twoDays);
    expect(outcome.code).toBe("OUTCOME_UNKNOWN");
    expect(outcome.hint).not.toContain("safe");
    expect(runs.size).toBe(1);
  });

  test("is then looked for in its context", async () => {
    const { runs, outcome } = await sendThrough(twoDays, { contextId: crypto.randomUUID() });
    expect([...runs]).toEqual([outcome.id]);
  });

  test("is repeated after an hour's sleep", async () => {
    const { runs, outcome } = await sendThrough(() => sleepFor(HOUR));
    expect([...runs]).toEqual([outcome.id]);
  });

  test("is repeated after a silence as long as giveUpAfter, as sendTimeout is by default", async () => {
    const mock = await startMockAgent(
      { SendStreamingMessage: [() => {}, (call) => call.emit(snapshot("COMPLETED")).end()] },
      { capabilities: { streaming: true, extensions: [{ uri: "urn:longhaul:deduplication" }] } },
    );
    const agent = await connect(mock.url, { ...QUICK, sendTimeout: 400, giveUpAfter: 400 });
    expect((await agent.send("go")).id).toBe("t");
  });
});

test("a poll that was slept through does not use up giveUpAfter", async () => {
  const sleeps = (call) => {
    sleepFor(HOUR);
    call.vanish();
  };
  const gives = (state) => (call) => call.result(taskOf(state));
  const mock = await startMockAgent({ GetTask: [gives("WORKING"), sleeps, gives("COMPLETED")] });
  const agent = await connect(mock.url, { ...QUICK, stream: false });
  expect((await (await agent.attach("t")).result()).state).toBe("TASK_STATE_COMPLETED");
});

describe("after a restore from a backup", () => {
  /** The task writes "old" five times after the backup, and then `words` on the restored store. */
  async function startDoomed(words) {
    const writes = (texts, then) => async (task) => {
      await task.ask("go", "Go?");
      await task.step("write", async (step) => {
        const out = step.artifact("out");
        for (const text of texts) await out.append(text).then(() => step.progress(text));
        await then?.();
      });
    };
    const folder = tempDir();
    const [live, copy] = [join(folder, "live.db"), join(folder, "copy.db")];
    const serve = (run, path) => startServer(run, { ...localWebhooks(), store: `sqlite:${path}` });
    const hook = await startHook();
    const first = await serve(writes(Array(5).fill("old "), forever), live);
    const { id } = await startWithHook(first.wire, { ...hook, token: "t0ken" });
    await hook.until("INPUT_REQUIRED");
    await copySqlite(live, copy);
    const handle = await (await connect(first.server.url, QUICK)).send("yes", { taskId: id });
    await readAll(handle, (_, { texts }) => texts.out === "old ".repeat(5));

    async function restore() {
      const second = await serve(writes(words), copy);
      await second.wire.send("yes", { taskId: id });
      return second;
    }
    return { first, hook, saved: handle.save(), restore };
  }

  test.each([
    ["behind", 1],
    ["beyond", 20],
  ])("a saved handle gives the agent's result, with the log %s its cursor", async (_, count) => {
    const { saved, restore } = await startDoomed(Array(count).fill("new "));
    const { server } = await restore();
    const handle = await (await connect(server.url, QUICK)).attach(saved);
    expect((await readAll(handle)).texts.out).toBe("new ".repeat(count));
    expect((await handle.result()).text).toBe("new ".repeat(count));
  });

  test.each([1, 20])("a receiver hands on the agent's result, of %i words", async (count) => {
    const { first, hook, restore } = await startDoomed(Array(count).fill("new "));
    const agent = await connect(first.server.url);
    const seen = [];
    const receiver = createReceiver({ agent, token: "t0ken", onEvent: (each) => seen.push(each) });
    async function deliver() {
      for (const { headers, body } of hook.posts.splice(0)) {
        const request = new Request("http://receiver.test", { method: "POST", headers, body });
        expect((await receiver.fetch(request)).status).toBe(200);
      }
    }
    const textSoFar = () => deliver().then(() => artifactText(seen.at(-1).task(), "out"));
    await expect.poll(textSoFar).toBe("old ".repeat(5));

    const { wire } = await restore();
    vi.spyOn(agent, "getTask").mockImplementation((id) => wire.get(id));
    await hook.until("COMPLETED");
    expect(await textSoFar()).toBe("new ".repeat(count));
    expect(stateOf(seen.at(-1).event)).toBe("COMPLETED");
  });
});
