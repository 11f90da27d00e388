/**
 * Reading the operator API's queries and bodies. Those that choose what is listed or run again are
 * strict: without its misspelt field, such a request would mean something else.
 */

import { z } from "zod";
import {
  identifier,
  integer,
  metadata,
  optionalId,
  requiredId,
  taskState,
} from "../../protocol/spelling.ts";
import type { Part } from "../../protocol/types.ts";
import type { SurveyFilter } from "../../store/survey.ts";
import type { Position } from "../../store/tasks.ts";
import type {
  AnswerAction,
  CancelAction,
  CredentialAction,
  RedriveAction,
  RetryAction,
  SendAction,
} from "./api.ts";

export interface ListRequest extends SurveyFilter {
  limit: number;
  cursor?: Position;
}

export interface OverviewRequest {
  since?: number;
  until?: number;
  buckets: number;
}

const LATEST_TIME: number = 8.64e15;

function between(least: number, most: number): z.ZodType<number> {
  return integer.refine(
    (value) => value >= least && value <= most,
    `must be from ${least} to ${most}`,
  );
}

/** A form sends its empty fields too. */
function query<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const filled = (fields: unknown): unknown =>
    Object.fromEntries(Object.entries(fields as object).filter(([, value]) => value !== ""));
  return z.preprocess(filled, schema);
}

export function cursorOf({ statusAt, id }: Position): string {
  return `${statusAt}_${id}`;
}

const cursor: z.ZodType<Position> = z
  .string()
  .regex(/^\d{1,15}_[\w-]+$/, "is not one that this API gave")
  .transform((text) => ({
    statusAt: Number.parseInt(text, 10),
    id: text.slice(text.indexOf("_") + 1),
  }));

const time: z.ZodOptional<z.ZodType<number>> = between(0, LATEST_TIME).optional();
/** The service reads them. */
const parts: z.ZodType<Part[]> = z.array(z.custom<Part>());

export const listRequest: z.ZodType<ListRequest> = query(
  z
    .strictObject({
      agent: optionalId,
      state: z
        .string()
        .transform((text): unknown[] => text.split(","))
        .pipe(z.array(taskState))
        .optional(),
      contextId: optionalId,
      caller: optionalId,
      since: time,
      until: time,
      id: z
        .string()
        .trim()
        .toLowerCase()
        .pipe(identifier)
        .transform((id) => id || undefined)
        .optional(),
      flag: z.enum(["stuck", "stranded"]).optional(),
      limit: between(1, 500).default(50),
      cursor: cursor.optional(),
    })
    .transform(({ state, ...rest }) => ({ ...rest, states: state })),
);

export const overviewRequest: z.ZodType<OverviewRequest> = query(
  z.object({ since: time, until: time, buckets: between(1, 500).default(48) }),
);

export const eventsRequest: z.ZodType<{ after: number }> = query(
  z.object({ after: between(0, Number.MAX_SAFE_INTEGER).default(0) }),
);

export const detailRequest: z.ZodType<{ artifacts: boolean }> = query(
  z.object({ artifacts: z.stringbool().default(true) }),
);

export const login: z.ZodType<{ token: string; name?: unknown }> = z.object({
  token: z.string().default(""),
  name: z.unknown().optional(),
});

export const sendAction: z.ZodType<SendAction> = z.object({
  parts,
  contextId: optionalId,
  metadata: metadata.optional(),
  messageId: optionalId,
});

export const answerAction: z.ZodType<AnswerAction> = z.object({ question: requiredId, parts });

export const credentialAction: z.ZodType<CredentialAction> = z.object({
  question: requiredId,
  credential: z.string().min(1, "must not be empty"),
});

export const cancelAction: z.ZodType<CancelAction> = z.object({
  reason: z.string().max(4096).optional(),
});

export const retryAction: z.ZodType<RetryAction> = z.strictObject({
  rerun: z.array(requiredId).max(1000).optional(),
  reuseRest: z.boolean().optional(),
});

export const redriveAction: z.ZodType<RedriveAction> = z.strictObject({ webhookId: optionalId });
