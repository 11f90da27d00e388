/** Where what an agent sent is not what A2A 0.3 says. */

import { z } from "zod";
import type { Departure } from "../departures.ts";
import { TASK_STATES } from "../states.ts";
import { writeState } from "./events.ts";
import type { Dialect } from "./version.ts";

type Shapes = Readonly<Record<"response" | "task", z.ZodType>>;

const metadata = z.record(z.string(), z.unknown()).optional();
const text = z.string().optional();
const flag = z.boolean().optional();

/** The section of the 0.3 specification for each field that holds an object. */
const SECTIONS: ReadonlyMap<PropertyKey, string> = new Map([
  ["task", "6.1"],
  ["status", "6.2"],
  ["message", "6.4"],
  ["history", "6.4"],
  ["parts", "6.5"],
  ["content", "6.5"],
  ["file", "6.6"],
  ["artifact", "6.7"],
  ["artifacts", "6.7"],
]);

const SHAPES: Readonly<Record<Dialect, Shapes>> = { schema: schemaShapes(), proto: protoShapes() };

export function legacyDepartures(
  shape: keyof Shapes,
  json: unknown,
  dialect: Dialect,
): Departure[] {
  const found = new Map<string, Departure>();
  for (const { path, message } of SHAPES[dialect][shape].safeParse(json).error?.issues ?? []) {
    const names = path.filter((key) => typeof key === "string");
    const field = names.join(".") || "result";
    const problem = /received undefined$/.test(message)
      ? "is required"
      : `is not valid: ${message.replace(/^Invalid \w+: /, "")}`;
    const section = names.map((name) => SECTIONS.get(name)).findLast(Boolean) ?? "7";
    found.set(field + problem, { field, problem, section: `${section} of A2A 0.3` });
  }
  return [...found.values()];
}

function schemaShapes(): Shapes {
  const kind = (name: string) => ({ kind: z.literal(name), metadata });
  const file = z
    .object({ bytes: text, uri: text, name: text, mimeType: text })
    .refine((each) => "bytes" in each !== "uri" in each, "expected one of bytes and uri");
  const parts = z.array(
    z.discriminatedUnion("kind", [
      z.object({ ...kind("text"), text: z.string() }),
      z.object({ ...kind("file"), file }),
      z.object({ ...kind("data"), data: metadata.unwrap() }),
    ]),
  );
  const role = z.enum(["user", "agent"]);
  const message = z.object({ ...kind("message"), messageId: z.string(), role, parts });
  const { task, statusUpdate, artifactUpdate } = around(message, parts, "schema");

  const wholeTask = task.extend(kind("task"));
  return {
    task: wholeTask,
    response: z.discriminatedUnion("kind", [
      wholeTask,
      message,
      statusUpdate.extend({ ...kind("status-update"), final: z.boolean() }),
      artifactUpdate.extend(kind("artifact-update")),
    ]),
  };
}

function protoShapes(): Shapes {
  const oneOf = (members: Record<string, z.ZodType>) => {
    const names = Object.keys(members);
    const problem = `expected exactly one of ${names.join(", ")}`;
    return z
      .object(members)
      .partial()
      .refine((each) => Object.keys(each).length === 1, problem);
  };
  const file = oneOf({ fileWithBytes: z.string(), fileWithUri: z.string() });
  const parts = z.array(oneOf({ text: z.string(), file, data: z.object({ data: metadata }) }));
  const role = z.enum(["ROLE_USER", "ROLE_AGENT"]);
  // Protobuf leaves an empty list out.
  const message = z.object({ messageId: z.string(), role, content: parts.optional() });
  const shapes = around(message, parts.optional(), "proto");
  return { task: shapes.task, response: oneOf({ ...shapes, message }) };
}

/** The objects that both spellings build in the same way from their messages and parts. */
function around(
  message: z.ZodType,
  parts: z.ZodType,
  dialect: Dialect,
): Record<"task" | "statusUpdate" | "artifactUpdate", z.ZodObject> {
  const status = z.object({
    state: z.enum(TASK_STATES.map((state) => writeState(state, dialect))),
    message: message.optional(),
    timestamp: z.iso.datetime({ offset: true, local: true }).optional(),
  });
  const artifact = z.object({ artifactId: z.string(), parts });
  const update = z.object({ taskId: z.string(), contextId: z.string(), metadata });
  return {
    task: z.object({
      id: z.string(),
      contextId: z.string(),
      status,
      artifacts: z.array(artifact).optional(),
      history: z.array(message).optional(),
      metadata,
    }),
    statusUpdate: update.extend({ status, final: flag }),
    artifactUpdate: update.extend({ artifact, append: flag, lastChunk: flag }),
  };
}
