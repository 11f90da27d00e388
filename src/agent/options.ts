/** Checks the options that an agent's code passes. A misspelt one is an error, not a silent default. */

import { types } from "node:util";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { z } from "zod";
import { type Duration, milliseconds } from "../protocol/duration.ts";
import { explain } from "../protocol/errors.ts";
import { noSuchOption } from "../protocol/misspelling.ts";
import { metadata } from "../protocol/spelling.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Question } from "./effects.ts";
import { AgentError } from "./errors.ts";
import type { ArtifactOptions } from "./task.ts";

export const duration: z.ZodType<number, Duration> = z
  .custom<Duration>()
  .transform((value, context) => {
    try {
      return milliseconds(value, "it");
    } catch (error) {
      context.addIssue(explain(error));
      return z.NEVER;
    }
  });

export function callback<F>(): z.ZodType<F> {
  return z.custom<F>((value) => typeof value === "function", "must be a function");
}

export interface Retry {
  attempts: number;
  delay: number;
  factor: number;
  maxDelay?: number;
  when?: (error: unknown) => boolean;
}

export interface StepSettings {
  retry?: Retry;
  timeout?: number;
}

export const stepOptions: z.ZodType<StepSettings> = z.strictObject({
  retry: z
    .preprocess(
      (retry) => (typeof retry === "number" ? { attempts: retry + 1 } : retry),
      z.strictObject({
        attempts: z.int().min(1).default(3),
        delay: duration.default(1000),
        factor: z.number().min(1).default(2),
        maxDelay: duration.optional(),
        when: callback<(error: unknown) => boolean>()
          .refine((when) => !types.isAsyncFunction(when), "It must not be async")
          .optional(),
      }),
    )
    .optional(),
  timeout: duration.optional(),
});

export const askOptions: z.ZodType<Pick<Question, "timeout" | "schema" | "escalate">> = z
  .strictObject({
    timeout: duration.prefault("24h"),
    schema: z
      .custom<StandardSchemaV1>(
        (schema) => "~standard" in Object(schema),
        "must be a Standard Schema",
      )
      .optional(),
    escalate: z.strictObject({ to: z.string(), after: duration }).optional(),
  })
  .refine(({ timeout, escalate }) => !escalate || escalate.after < timeout, {
    path: ["escalate", "after"],
    error: "It must come before the timeout",
  });

/** Model libraries report a count that they do not know as undefined. */
export const usageCounts: z.ZodType<Partial<Usage>> = z.record(
  z.string(),
  z.number().min(0).optional(),
);

export const authorizeOptions: z.ZodType<{ timeout: number }> = z.strictObject({
  timeout: duration.prefault("15m"),
});

export const artifactOptions: z.ZodType<ArtifactOptions> = z.strictObject({
  description: z.string().optional(),
  mediaType: z.string().optional(),
  filename: z.string().optional(),
  metadata: metadata.optional(),
});

/** `where` names the call that the value was given to. */
export function check<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;

  const { path, message } = firstProblem(schema, value) as z.core.$ZodIssue;
  const subject = path.length > 0 ? `"${z.core.toDotPath(path)}"` : "argument";
  throw new AgentError("INVALID_OPTION", `Invalid ${subject} for ${where}`, message);
}

/** A misspelt name comes first, because it is often why another option is missing. */
export function firstProblem(
  schema: z.ZodType,
  value: unknown,
  matters: (issue: z.core.$ZodIssue) => boolean = () => true,
): z.core.$ZodIssue | undefined {
  const { error } = schema.safeParse(value, { error: misspelling, reportInput: true });
  const issues = error?.issues.filter(matters) ?? [];
  return issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
}

function misspelling(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code !== "unrecognized_keys") return undefined;
  return noSuchOption(issue.keys[0] as string, Object.keys((issue.inst as z.ZodObject).shape));
}
