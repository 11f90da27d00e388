import { addUsage, UNREPORTED, type Usage } from "../protocol/usage.ts";
import type { TaskRow } from "../store/rows.ts";
import { type Checkpoint, readCheckpoints } from "./checkpoints.ts";
import type { Environment } from "./core.ts";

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

  /** The total of a task that ends while this many of its children have more to spend or to tell. */
  closing(liveChildren: number): Usage | undefined {
    return liveChildren > 0 ? addUsage(this.#total, { [UNREPORTED]: liveChildren }) : this.#total;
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

/** What a task has run up, for one who ends it from outside. */
export async function readSpending(
  environment: Environment,
  task: TaskRow,
): Promise<Usage | undefined> {
  const spending = new Spending([]);
  spending.add(await readCheckpoints(environment, task.id, 0, Number.MAX_SAFE_INTEGER));
  const children = task.hasChildren
    ? await environment.store.families.children(task.id, { onlyLive: true })
    : [];
  return spending.closing(children.length);
}
