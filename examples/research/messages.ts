/** The data that the agents send each other. */

import type { TaskContext } from "longhaul";
import { z } from "zod";

const MAX_CLAIMS: number = 50;

/** Words of a document, and the line on which their passage starts. */
const quotation = z.object({ text: z.string(), document: z.string(), line: z.int() });

/** From retrieve, and to summarise. */
export const findings = z.object({
  question: z.string(),
  passages: z.array(quotation),
  skipped: z.array(z.string()).default([]),
});

/** From summarise, and to verify. */
export const draft = z.object({ claims: z.array(quotation).min(1).max(MAX_CLAIMS) });

/** From verify. A bad draft is a finding of its work, so its task still completes. */
export const review = z.object({ problems: z.array(z.string()) });

/** A specialist may be called by anyone, so it says what it wanted. */
export function dataOf<T>(task: TaskContext, schema: z.ZodType<T>): T {
  const { data, error } = schema.safeParse(task.input.data);
  return error ? task.reject(`Send a data part that fits.\n${z.prettifyError(error)}`) : data;
}
