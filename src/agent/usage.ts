import { z } from "zod";
import type { Checkpoint, Usage } from "../tasks/checkpoints.ts";

/** Model libraries report a count that they do not know as undefined. */
export const usageCounts: z.ZodType<Partial<Usage>> = z.record(z.string(), z.number().optional());

export function addUsage(total: Usage | undefined, more: Partial<Usage>): Usage {
  const sums = new Map(Object.entries(total ?? {}));
  for (const [name, count] of Object.entries(more)) {
    if (count !== undefined) sums.set(name, (sums.get(name) ?? 0) + count);
  }
  return Object.fromEntries(sums);
}

export function totalUsage(
  total: Usage | undefined,
  checkpoints: readonly Checkpoint[],
): Usage | undefined {
  for (const each of checkpoints)
    if ("usage" in each && each.usage) total = addUsage(total, each.usage);
  return total;
}
