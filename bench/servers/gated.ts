import { once } from "node:events";
import { defineAgent } from "longhaul";
import { type Order, shortResult } from "./work.ts";

/** A signal, because a thousand waiting tasks leave no slot for one that would tell them. */
const opened: Promise<unknown> = once(process, "SIGUSR2");

export default defineAgent({
  name: "gated",
  description: "Holds every short task until the process gets SIGUSR2",
  async run(task) {
    const { seed } = JSON.parse(task.input.text) as Order & { kind: "short" };
    await task.step("wait", () => opened.then(() => {}));
    return shortResult(seed);
  },
});
