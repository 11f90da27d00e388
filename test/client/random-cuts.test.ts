import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "longhaul/client";
import { expect, test, vi } from "vitest";
import { seeded, startCuttingProxy } from "../support/cutting-proxy.ts";
import { QUICK, readAll } from "../support/reader.ts";
import { startSdkAgent } from "../support/sdk-agent.ts";
import { startServer } from "../support/server.ts";

const RUNS = 1000;
const AT_ONCE = 25;
// Repeats, so that a doubled or lost chunk cannot hide, and characters that a cut can split.
const WORDS = ["a", "a", "aa", " ", "\n\n", "\r\n", "data: ", "é", "語", "😀", '"\\'];

function chunksOf(seed) {
  const random = seeded(-seed);
  return Array.from({ length: 12 }, () => WORDS[Math.floor(random() * WORDS.length)]);
}

/** Writes a seed's chunks with pauses among them, so that cuts fall on a live task. */
async function writeChunks(seed, append) {
  for (const [index, text] of chunksOf(Number(seed)).entries()) {
    await append(text, index);
    if (index % 3 === 2) await sleep(25);
  }
}

/** Each run has its own proxy, whose seed decides where each of its connections is cut. */
async function runAll(target, sendOptions) {
  const totals = { runs: 0, cuts: 0, resumed: 0, wrong: [] };
  async function run(seed) {
    const random = seeded(seed);
    const proxy = await startCuttingProxy(target, () => 1 + Math.floor(random() * 6000));
    const binding = seed % 2 ? "JSONRPC" : "HTTP+JSON";
    const agent = await connect(proxy.url, { ...QUICK, binding, attempts: 100 });
    const handle = await agent.send(`${seed}`, sendOptions());
    const { pieces, replacements, connections, states } = await readAll(handle);

    const expected = chunksOf(seed).join("");
    const texts = [pieces.join(""), (await handle.result()).text];
    if (
      texts.some((text) => text !== expected) ||
      replacements > 0 ||
      states.at(-1) !== "COMPLETED"
    ) {
      totals.wrong.push({ seed, expected, texts, replacements, states });
    }
    totals.runs++;
    totals.cuts += proxy.cuts;
    totals.resumed += connections.includes("reconnecting");
    proxy.close();
  }

  let next = 1;
  const lane = async () => {
    while (next <= RUNS) await run(next++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));

  expect(totals).toMatchObject({ runs: RUNS, wrong: [] });
  expect(totals.cuts).toBeGreaterThan(RUNS);
  expect(totals.resumed).toBeGreaterThan(RUNS / 4);
}

vi.setConfig({ testTimeout: 300_000 });

test("1,000 runs against a Longhaul server each give the right text, from one task", async () => {
  let tasks = 0;
  const run = (task) =>
    task.step("write", (step) => {
      tasks++;
      const out = step.artifact("out");
      return writeChunks(task.input.text, (text) => out.append(text));
    });
  const { server } = await startServer(run, { store: "memory", log: "silent" });

  await runAll(server.url, () => ({}));
  expect(tasks).toBe(RUNS);
});

test("1,000 runs against an agent on the official SDK each give the right text", async () => {
  // The SDK logs each request that is cut short, and each subscription to a task that has ended.
  vi.spyOn(console, "error").mockImplementation(() => {});
  const { url } = await startSdkAgent(async (turn) => {
    turn.status("WORKING");
    await writeChunks(turn.text, (text, index) => turn.chunk(text, { append: index > 0 }));
    turn.status("COMPLETED");
  });

  await runAll(url, () => ({ contextId: randomUUID(), resend: true }));
});
