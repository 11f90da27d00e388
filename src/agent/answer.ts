/** An answer, read through its question's schema. */

import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { invalidField } from "../protocol/errors.ts";
import { parseJson } from "../protocol/json.ts";
import type { Metadata } from "../protocol/types.ts";
import { DEFAULT_LIMITS } from "../tasks/limits.ts";
import type { Input } from "./input.ts";

/** The schema's output, or the error that tells the caller why the answer was refused. */
export async function parseAnswer(schema: StandardSchemaV1, answer: Input): Promise<unknown> {
  let issues: readonly StandardSchemaV1.Issue[] = [];
  for (const reading of readings(answer)) {
    // A transform may throw on what it cannot read. Its message was not written for callers.
    const result = await (async () => schema["~standard"].validate(reading))().catch(() => ({
      issues: [{ message: "It could not be read" }],
    }));
    if (!result.issues) return result.value;
    issues = result.issues;
  }

  const reasons = issues.slice(0, 10).map(({ path = [], message }) => {
    const keys = path.map((segment) => String(typeof segment === "object" ? segment.key : segment));
    return keys.length > 0 ? `${keys.join(".")}: ${message}` : message;
  });
  const problem = `the answer does not fit the question (${reasons.join("; ")})`;
  throw invalidField("message.parts", problem, "The question is still open");
}

/** Its data part; or, since people type their answers, its text and then that text as JSON. */
export function readings({ data, text }: Input): unknown[] {
  if (data !== undefined) return [data];
  // The text is the caller's, and was not measured as JSON when it came.
  const { jsonDepth, jsonValues, jsonKeys } = DEFAULT_LIMITS;
  try {
    return [text.trim(), parseJson(text, jsonDepth, jsonValues, jsonKeys)];
  } catch {
    return [text.trim()];
  }
}

/** Lets a client show a form. Not every library, or every schema, can be written as JSON Schema. */
export function jsonSchemaOf(schema: StandardSchemaV1 | undefined): Metadata | undefined {
  try {
    const props = schema?.["~standard"] as Partial<StandardJSONSchemaV1.Props> | undefined;
    return props?.jsonSchema?.input({ target: "draft-2020-12" });
  } catch {
    return undefined;
  }
}
