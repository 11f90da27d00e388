import { defineAgent } from "longhaul";
import type { Order } from "./work.ts";

export interface FanOut {
  to: string;
  /** One for each child. */
  seeds: string[];
}

export interface Gathered {
  results: string[];
  replays: number;
}

/** By task. Outside any step on purpose: it counts how often `run` starts. */
const starts: Map<string, number> = new Map();

export default defineAgent({
  name: "fan-out",
  description: "Delegates to many children at once, and gathers their results",
  async run(task) {
    const replays = starts.get(task.id) ?? 0;
    starts.set(task.id, replays + 1);

    const { to, seeds } = JSON.parse(task.input.text) as FanOut;
    const children = await Promise.all(
      seeds.map((seed, index) =>
        task.delegate(`child ${index}`, {
          to,
          message: JSON.stringify({ kind: "short", seed } satisfies Order),
          // A child that needs a second try is a fault here, and must not pass as slowness.
          policy: { retries: 0, escalate: false },
        }),
      ),
    );
    return { results: children.map(({ text }) => text), replays } satisfies Gathered;
  },
});
