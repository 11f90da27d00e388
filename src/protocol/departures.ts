/** Where what an agent sent, which we read leniently, is not what the specification says. */

import { KINDS } from "./legacy/events.ts";
import { isRecord } from "./spelling.ts";
import { TASK_STATES } from "./states.ts";
import type { Metadata, TaskState } from "./types.ts";

export interface Departure {
  /** Such as `statusUpdate.status.state`. List positions are left out, so that repeats are equal. */
  field: string;
  problem: string;
  /** Of the specification of A2A 1.0, unless it names another version. */
  section: string;
}

type Shape =
  | "response"
  | "task"
  | "page"
  | "status"
  | "message"
  | "artifact"
  | "part"
  | "statusUpdate"
  | "artifactUpdate";

interface Rule {
  section: string;
  required?: string[];
  /** Fields that hold one, or a list, of another shape. */
  children?: Record<string, Shape>;
  oneOf?: string[];
}

const RULES: Readonly<Record<Shape, Rule>> = {
  response: {
    section: "3.2.3",
    oneOf: ["task", "message", "statusUpdate", "artifactUpdate"],
    children: {
      task: "task",
      message: "message",
      statusUpdate: "statusUpdate",
      artifactUpdate: "artifactUpdate",
    },
  },
  page: {
    section: "3.1.4",
    required: ["tasks", "nextPageToken", "pageSize", "totalSize"],
    children: { tasks: "task" },
  },
  task: {
    section: "4.1.1",
    required: ["id", "status"],
    children: { status: "status", artifacts: "artifact", history: "message" },
  },
  status: { section: "4.1.2", required: ["state"], children: { message: "message" } },
  message: {
    section: "4.1.4",
    required: ["messageId", "role", "parts"],
    children: { parts: "part" },
  },
  part: { section: "4.1.6", oneOf: ["text", "raw", "url", "data"] },
  artifact: { section: "4.1.7", required: ["artifactId", "parts"], children: { parts: "part" } },
  statusUpdate: {
    section: "4.2.1",
    required: ["taskId", "contextId", "status"],
    children: { status: "status" },
  },
  artifactUpdate: {
    section: "4.2.2",
    required: ["taskId", "contextId", "artifact"],
    children: { artifact: "artifact" },
  },
};

/** `shape` is what the method should have given: a send's or a stream's response, a Task, or a page. */
export function departuresOf(shape: "response" | "task" | "page", json: unknown): Departure[] {
  const found = new Map<string, Departure>();
  const flag = (field: string, problem: string, section: string): void => {
    found.set(field + problem, { field: field || "result", problem, section });
  };

  function check(name: Shape, value: unknown, path: string): void {
    const { section, required = [], children = {}, oneOf } = RULES[name];
    if (!isRecord(value)) return flag(path, "must be an object", section);
    const at = (key: string): string => (path ? `${path}.${key}` : key);

    const fields: Metadata = Object.create(null);
    for (const [key, each] of Object.entries(value)) {
      const camel = key.replace(/(?<=[a-z])_([a-z])/g, (_, letter: string) => letter.toUpperCase());
      if (camel !== key) flag(at(key), `must be spelled ${camel}`, "5.5");
      if (key === "kind" || key === "final")
        flag(at(key), "is from A2A 0.3, and is gone in 1.0", "A.2.1");
      if (each === null && key !== "data")
        flag(at(key), "is null, where a field with no value is left out", "5.7");
      else fields[camel] = each;
    }

    for (const key of required)
      if (fields[key] === undefined) flag(at(key), "is required", section);
    if (Array.isArray(fields.parts) && fields.parts.length === 0)
      flag(at("parts"), "must hold at least one part", "5.7");
    if (oneOf && oneOf.filter((key) => key in fields).length !== 1) {
      flag(path, `must hold exactly one of ${oneOf.join(", ")}`, section);
      // A 0.3 event is not wrapped, and says what it is.
      const member = name === "response" && KINDS.get(fields.kind);
      if (member) check(member, value, path);
    }

    for (const [key, problem, where] of wrongValues(fields)) flag(at(key), problem, where);
    for (const [key, child] of Object.entries(children)) {
      for (const each of fields[key] === undefined ? [] : [fields[key]].flat())
        check(child, each, at(key));
    }
  }

  check(shape, json, "");
  return [...found.values()];
}

function* wrongValues({
  state,
  role,
  timestamp,
}: Metadata): Generator<[key: string, problem: string, section: string]> {
  const quote = (value: unknown): string => JSON.stringify(value).slice(0, 50);
  if (state !== undefined && !TASK_STATES.includes(state as TaskState)) {
    yield ["state", `is ${quote(state)}, not a name such as TASK_STATE_WORKING`, "5.5"];
  }
  if (role !== undefined && role !== "ROLE_USER" && role !== "ROLE_AGENT") {
    yield ["role", `is ${quote(role)}, not ROLE_USER or ROLE_AGENT`, "5.5"];
  }
  if (
    timestamp !== undefined &&
    !/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$/.test(`${timestamp}`)
  ) {
    yield ["timestamp", "must be an ISO 8601 time in UTC, ending in Z", "5.6.1"];
  }
}
