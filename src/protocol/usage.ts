import { isRecord } from "./spelling.ts";
import type { Metadata } from "./types.ts";

/**
 * Counts such as `{ inputTokens: 120, cost: 0.002 }`. A task's `metadata.usage` is its total so
 * far, with that of every task below it. A count that is absent is unknown, not zero.
 */
export type Usage = Record<string, number>;

/** In a total: how many delegated tasks ran and reported nothing, which makes it a lower bound. */
export const UNREPORTED: string = "unreportedTasks";

/** Another agent chooses the names in what it reports. */
const MAX_COUNTS: number = 100;
const MAX_NAME_LENGTH: number = 100;

export function addUsage(total: Usage | undefined, more: Partial<Usage>): Usage {
  const sums = new Map(Object.entries(total ?? {}));
  for (const [name, count] of Object.entries(more)) {
    const hasRoom =
      sums.has(name) || sums.size < MAX_COUNTS || name === "cost" || name === UNREPORTED;
    if (count !== undefined && hasRoom) sums.set(name, (sums.get(name) ?? 0) + count);
  }
  return Object.fromEntries(sums);
}

/** What any agent's task or event reports. A negative count would let a child earn budget back. */
export function usageOf(metadata: Metadata | undefined): Usage | undefined {
  const reported = isRecord(metadata?.usage) ? Object.entries(metadata.usage) : [];
  const counts = reported.filter(
    ([name, count]) =>
      name.length <= MAX_NAME_LENGTH && Number.isFinite(count) && (count as number) >= 0,
  );
  return counts.length > 0 ? addUsage(undefined, Object.fromEntries(counts) as Usage) : undefined;
}
