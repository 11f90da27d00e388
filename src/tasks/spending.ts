import { addUsage, type Usage } from "../protocol/usage.ts";
import type { Checkpoint } from "./checkpoints.ts";

/** What a task has used, by its own steps and by the tasks below it, against its budget. */
export class Spending {
  readonly budget: number | undefined;
  #total: Usage | undefined;
  /** Children report totals, so one that is heard twice is counted once. */
  readonly #children: Map<string, Usage> = new Map();

  constructor(budgets: (number | undefined)[]) {
    const least = Math.min(...budgets.map((budget) => budget ?? Infinity));
    this.budget = least === Infinity ? undefined : least;
  }

  get total(): Usage | undefined {
    return this.#total;
  }

  get remaining(): number | undefined {
    return this.budget === undefined ? undefined : this.budget - (this.#total?.cost ?? 0);
  }

  /** Says whether any of them reported usage. */
  add(checkpoints: readonly Checkpoint[]): boolean {
    const before = this.#total;
    for (const checkpoint of checkpoints) {
      if (!("usage" in checkpoint) || !checkpoint.usage) continue;
      const more = checkpoint.kind === "spent" ? this.#increase(checkpoint) : checkpoint.usage;
      this.#total = addUsage(this.#total, more);
    }
    return this.#total !== before;
  }

  #increase({ childId, usage }: Checkpoint & { kind: "spent" }): Usage {
    const known = this.#children.get(childId) ?? {};
    const counts = Object.entries(usage).map(([name, count]) => [
      name,
      Math.max(count - (known[name] ?? 0), 0),
    ]);
    const increase: Usage = Object.fromEntries(counts);
    this.#children.set(childId, addUsage(known, increase));
    return increase;
  }
}
