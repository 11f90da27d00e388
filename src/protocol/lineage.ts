/** What a task passes down to the agents that it delegates to, and what comes back up. */

import { z } from "zod";
import { isRecord, timestamp } from "./spelling.ts";
import type { Message, Metadata } from "./types.ts";

/** On a delegated message: its `Lineage`. */
export const LINEAGE_KEY: string = "urn:longhaul:delegation";

/** On a final status update: the `SharedLimit` that ended the task. No other try would do better. */
export const LIMIT_KEY: string = "urn:longhaul:limit";

export type SharedLimit = "depth" | "deadline" | "budget";

export interface Lineage {
  /** How many hops lie between the first caller and this task. */
  depth: number;
  /** When the whole tree must have ended. */
  deadline?: string;
  /** The most that this task and those below it may cost. */
  budget?: number;
  /** The id of the sender's own caller. It is the sender's word, and proves nothing by itself. */
  onBehalfOf?: string;
}

/** Each field can only hold its sender back, so one that makes no sense is dropped. */
const lineage: z.ZodType<Lineage> = z.object({
  depth: z.int().min(0).catch(0),
  deadline: timestamp.optional().catch(undefined),
  budget: z.number().optional().catch(undefined),
  onBehalfOf: z.string().optional().catch(undefined),
});

export function lineageOf(message: Message): Lineage {
  const given = message.metadata?.[LINEAGE_KEY];
  return isRecord(given) ? lineage.parse(given) : { depth: 0 };
}

export function limitOf(metadata: Metadata | undefined): SharedLimit | undefined {
  return (["depth", "deadline", "budget"] as const).find(
    (limit) => limit === metadata?.[LIMIT_KEY],
  );
}
