import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent } from "longhaul";
import { monotonicMs, TICK_MS } from "./work.ts";

export interface Tick {
  index: number;
  /** The node that ran the task. */
  pid: number;
  /** `monotonicMs` just before the chunk was appended. */
  at: number;
}

export default defineAgent({
  name: "ticker",
  description: "Waits to be told how many ticks to stream, so that subscribers can attach first",
  async run(task) {
    const { text: count } = await task.ask("count", "How many?");

    await task.step("tick", async (step) => {
      const ticks = step.artifact("ticks");
      for (let index = 0; index < Number(count); index++) {
        await sleep(TICK_MS);
        await ticks.append({ data: { index, pid: process.pid, at: monotonicMs() } satisfies Tick });
      }
    });
  },
});
