import { z } from "zod";
import type { Content } from "../agent/content.ts";
import type { Verdict } from "../agent/delegation.ts";
import { duration } from "../agent/options.ts";
import { metadata, optionalId } from "../protocol/spelling.ts";
import type { Metadata } from "../protocol/types.ts";

const FAILOVERS = ["unreachable", "rejected", "failed", "timeout"] as const;

export interface Policy {
  connectTries: number;
  retries: number;
  retryDelay: number;
  nextOn: Verdict[];
  cancelTimeout: number;
  questionTimeout: number;
  escalate: boolean;
  escalationTimeout: number;
}

/** The options of one `task.delegate`, with their defaults filled in. */
export interface Delegation {
  to: string[];
  message: Content;
  skill?: string;
  metadata?: Metadata;
  contextId?: string;
  timeout: number;
  budget?: number;
  policy: Policy;
}

export const delegateOptions: z.ZodType<Delegation> = z.strictObject({
  to: z.preprocess(
    (to) => [to].flat(),
    z.array(z.string().trim()).min(1, "Name at least one agent"),
  ),
  message: z.custom<Content>(
    (message) => [message ?? []].flat().length > 0,
    "Give something to send",
  ),
  skill: z.string().optional(),
  metadata: metadata.optional(),
  contextId: optionalId,
  timeout: duration.prefault("1h"),
  budget: z.number().min(0).optional(),
  policy: z
    .strictObject({
      connectTries: z.int().min(1).default(3),
      retries: z.int().min(0).default(1),
      retryDelay: duration.prefault("2s"),
      nextOn: z.array(z.enum(FAILOVERS)).default([...FAILOVERS]),
      cancelTimeout: duration.prefault("30s"),
      questionTimeout: duration.prefault("24h"),
      escalate: z.boolean().default(true),
      escalationTimeout: duration.prefault("24h"),
    })
    .prefault({}),
});
