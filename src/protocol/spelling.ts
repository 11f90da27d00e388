/** Building blocks that read every spelling met in the field and give back the strict one. */

import { z } from "zod";
import { invalidField } from "./errors.ts";
import { readState } from "./states.ts";
import type { Metadata, Role, TaskState } from "./types.ts";

const MAX_ID_LENGTH: number = 512;

export function isRecord(value: unknown): value is Metadata {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * An object whose own fields may be in snake_case, and null when absent. Unknown fields are
 * dropped (§5.7). Values are not entered, so keys inside `data` and `metadata` stay as they are.
 */
export function wireObject<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const spellings = Object.keys(shape).map((key): [string, string] => [
    key,
    key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
  ]);

  return z.preprocess((input) => {
    if (!isRecord(input)) return input;

    const fields: Metadata = {};
    for (const [key, snakeKey] of spellings) {
      const value = input[key] ?? input[snakeKey];
      if (value !== undefined && value !== null) fields[key] = value;
      // JSON null is a value that a data part can hold.
      else if (key === "data" && input.data === null) fields.data = null;
    }
    return fields;
  }, z.object(shape));
}

/** Text that is safe as a database key and in a header: short, printable and well formed. */
export const identifier: z.ZodString = z
  .string()
  .max(MAX_ID_LENGTH, `is longer than the limit of ${MAX_ID_LENGTH} characters`)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "must not contain control characters");

export const requiredId: z.ZodString = identifier.min(1, "must not be empty");

/** Protobuf writes an absent string as "". */
export const optionalId: z.ZodOptional<z.ZodType<string | undefined>> = identifier
  .transform((id) => id || undefined)
  .optional();

export const metadata: z.ZodType<Metadata> = z.custom<Metadata>(isRecord, "must be an object");

/** Not `z.array`, which builds an issue for every wrong item: a request can hold millions. */
export const strings: z.ZodType<string[]> = z.custom<string[]>(
  (value) => Array.isArray(value) && value.every((item) => typeof item === "string"),
  "must be a list of strings",
);

/** ProtoJSON and query strings both write numbers as text. */
export const integer: z.ZodType<number> = z.preprocess(
  (value) => (typeof value === "string" && /^-?\d+$/.test(value) ? Number(value) : value),
  z.int("must be a whole number"),
);

export const flag: z.ZodType<boolean> = z.union(
  [z.boolean(), z.stringbool({ truthy: ["true"], falsy: ["false"] })],
  "must be true or false",
);

/** A schema from a function that returns `undefined` for what it cannot read. */
function spelled<T>(
  read: (value: string | number) => T | undefined,
  problem: string,
): z.ZodType<T> {
  return z.unknown().transform((value, context) => {
    const known = typeof value === "string" || typeof value === "number" ? read(value) : undefined;
    if (known === undefined) context.addIssue(problem);
    return known as T;
  });
}

export const taskState: z.ZodType<TaskState> = spelled(
  readState,
  "must be a task state such as TASK_STATE_WORKING",
);

export const role: z.ZodType<Role> = spelled((value): Role | undefined => {
  if (/^((role_)?user|1)$/i.test(`${value}`)) return "ROLE_USER";
  return /^((role_)?agent|2)$/i.test(`${value}`) ? "ROLE_AGENT" : undefined;
}, "must be ROLE_USER or ROLE_AGENT");

// A space before the offset is a "+" that was put in a query string unescaped.
const ISO_TIME: RegExp =
  /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[-+ ]\d\d:?\d\d)?)?$/i;

/** Any ISO 8601 time, as UTC with milliseconds. One without a zone is UTC, not local (§5.6.1). */
export const timestamp: z.ZodType<string> = spelled((value): string | undefined => {
  const [, date, time = "00:00", zone = "Z"] = ISO_TIME.exec(`${value}`.trim()) ?? [];
  if (!z.regexes.date.test(date ?? "")) return undefined;
  return new Date(`${date}T${time}${zone.replace(" ", "+")}`).toJSON() ?? undefined;
}, "must be an ISO 8601 time such as 2026-03-01T10:00:00Z");

/** Standard or URL-safe base64, padded or not, wrapped or not; given back standard and padded. */
export const base64: z.ZodType<string> = spelled((value): string | undefined => {
  if (typeof value !== "string") return undefined;

  const digits = value.replace(/[\r\n]/g, "").replace(/={1,2}$/, "");
  if (/[^\w+/-]/.test(digits) || digits.length % 4 === 1) return undefined;
  const standard = digits.replaceAll("-", "+").replaceAll("_", "/");
  return standard.padEnd(Math.ceil(standard.length / 4) * 4, "=");
}, "must be base64");

/** Parses `input`, or throws the error that names the first field at fault. */
export function read<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = schema.safeParse(input);
  if (result.success) return result.data;

  const [issue] = result.error.issues as [z.core.$ZodIssue];
  const problem = issue.message
    .replace(/^Invalid input: /, "")
    .replace(/^expected \w+, received undefined$/, "is required");
  throw invalidField(z.core.toDotPath(issue.path) || "params", problem);
}
