import { defineAgent } from "longhaul";
import { chunkText, type Order, shortResult } from "./work.ts";

export default defineAgent({
  name: "bench",
  description: "Does the benchmark's work",
  async run(task) {
    const order = JSON.parse(task.input.text) as Order;
    if (order.kind === "short") return shortResult(order.seed);

    await task.step("stream", async (step) => {
      const result = step.artifact("result");
      for (let index = 0; index < order.chunks; index++) {
        await result.append(chunkText(order.seed, index));
      }
    });
  },
});
