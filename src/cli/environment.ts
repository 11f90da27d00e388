/** A server's options as `LONGHAUL_…` variables. Their names and types follow from the options' schema. */

import { z } from "zod";
import { firstProblem } from "../agent/options.ts";
import { unquoted } from "../client/address.ts";
import { LonghaulError } from "../protocol/errors.ts";
import { intended } from "../protocol/misspelling.ts";
import { type Config, settingsSchema } from "../server/options.ts";
import { safeguards } from "../server/safeguards.ts";
import { readSwitch } from "./switch.ts";

type Shape = z.core.JSONSchema.JSONSchema;

interface Variable {
  path: string[];
  shape: Shape;
}

export interface Environment {
  /** `LONGHAUL_CONFIG`, which is `--config`. */
  configFile?: string;
  /** `LONGHAUL_AGENTS`, which names files. */
  files?: string[];
  options: Config;
}

const PREFIX: string = "LONGHAUL_";

/** `serve()` and the client commands read these too, and take quotes as part of the value. */
const VERBATIM: readonly string[] = ["LONGHAUL_SECRET", "LONGHAUL_OPERATOR_TOKEN"];

export function readEnvironment(env: NodeJS.ProcessEnv): Environment {
  const schema = z.toJSONSchema(settingsSchema, { io: "input", unrepresentable: "any" });
  const variables = new Map(variablesOf(schema, []));
  variables.set("LONGHAUL_CONFIG", { path: ["configFile"], shape: { type: "string" } });

  let all: object = {};
  // In order, so that a group is read before its members, which win.
  for (const name of Object.keys(env).sort()) {
    const given = env[name]?.trim() ?? "";
    // In `"a", "b"` the outer quotes are not a pair.
    const text = VERBATIM.includes(name) || /^"[^"]*"\s*,/.test(given) ? given : unquoted(given);
    const variable = variables.get(name);
    if (variable && !text) refuseIfSafeguard(name, variable);
    if (!name.startsWith(PREFIX) || !text || isServiceLink(name, text)) continue;

    if (!variable) throw unknown(name, [...variables.keys()]);
    all = merged(all, optionIn(name, text, variable));
  }

  const { configFile, agents, ...options } = all as { configFile?: string; agents?: string[] };
  return { configFile, files: agents, options };
}

/** Groups are merged member by member. Anything else in `over`, a list too, replaces. */
export function merged<T extends object>(under: T, over: T): T {
  const members = Object.entries(over).map(([key, value]) => {
    const before: unknown = under[key as keyof T];
    return [key, isGroup(before) && isGroup(value) ? merged(before, value) : value];
  });
  return { ...under, ...Object.fromEntries(members) };
}

function isGroup(value: unknown): value is object {
  return Object.getPrototypeOf(value ?? 0) === Object.prototype;
}

function* variablesOf(group: Shape, above: string[]): Generator<[string, Variable]> {
  const members = formsOf(group).flatMap((form) => Object.entries(form.properties ?? {}));
  for (const [key, shape] of members as [string, Shape][]) {
    const path = [...above, key];
    const words = path.join("_").replace(/(?<=[a-z\d])(?=[A-Z])/g, "_");
    yield [PREFIX + words.toUpperCase(), { path, shape }];
    yield* variablesOf(shape, path);
  }
}

function formsOf(shape: Shape): Shape[] {
  return shape.anyOf ?? [shape];
}

/** Kubernetes sets these in every pod, for each Service whose name begins with "longhaul". */
function isServiceLink(name: string, text: string): boolean {
  return /_SERVICE_(HOST|PORT)(_|$)|_PORT_\d+_[A-Z]+/.test(name) || /^(tcp|udp):\/\//.test(text);
}

/** An empty variable is most often another, or a secret, that failed to expand. */
function refuseIfSafeguard(name: string, { path }: Variable): void {
  if (safeguards.safeParse(nested(path, undefined)).success) return;
  throw new LonghaulError("INVALID_OPTION", `${name} is empty`, {
    hint: "Give it a value, or unset it to have the default",
  });
}

function nested(path: string[], value: unknown): object {
  return path.reduceRight((inner, key) => ({ [key]: inner }), value) as object;
}

/** The options that one variable sets. They are checked here, where a mistake can be named for it. */
function optionIn(name: string, text: string, { path, shape }: Variable): object {
  const value = name === "LONGHAUL_RETENTION" ? policiesIn(name, text) : valueIn(name, text, shape);
  const option = nested(path, value);

  const problem = firstProblem(settingsSchema, option, (issue) => {
    // What a group lacks may come from another variable, or from the file.
    const isMissing = issue.input === undefined && issue.path.length > path.length;
    return !isMissing && path.every((key, depth) => issue.path[depth] === key);
  });
  if (!problem) return option;
  const inside = z.core.toDotPath(problem.path.slice(path.length));
  throw invalid(inside ? `"${inside}" in ${name}` : name, problem.message);
}

/** A duration alone is `--retain`. */
function policiesIn(name: string, text: string): unknown {
  return /^[[{]/.test(text) ? [jsonIn(name, text)].flat() : [{ after: text }];
}

/** Text that fits none of the option's types stays text, for the schema to refuse. */
function valueIn(name: string, text: string, shape: Shape): unknown {
  const takes = (type: string): boolean => formsOf(shape).some((form) => form.type === type);

  if (formsOf(shape).some((form) => form.enum)) return text.toLowerCase();
  if (takes("boolean") && readSwitch(text) !== undefined) return readSwitch(text);
  if (takes("integer") && /^(-?\d+(_\d{3})*|Infinity)$/.test(text)) {
    return Number(text.replaceAll("_", ""));
  }
  if (takes("object")) return jsonIn(name, text);
  if (!takes("array")) return text;

  // A bracket may also open an IPv6 address.
  if (/^(\{|\[\s*["'{\]])/.test(text)) return [jsonIn(name, text)].flat();
  return text.split(",").map(unquoted).filter(Boolean);
}

function jsonIn(name: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The parser's message would quote the value, which may be a secret.
    throw invalid(name, 'Use JSON, with "double quotes" around names and text');
  }
}

function invalid(subject: string, hint: string): LonghaulError {
  return new LonghaulError("INVALID_OPTION", `Invalid ${subject}`, { hint });
}

function unknown(name: string, known: string[]): LonghaulError {
  // Without the prefix, which would make any two names look alike.
  const stem = (each: string): string => each.slice(PREFIX.length);
  const stems = known.map(stem);
  const typed = stem(name);
  // A flag's name has some of its option's words, not always in order: --grpc-cert, --allow-webhook.
  const words = (text: string): string[] => text.split(/S?(?:_+|$)/).filter(Boolean);
  const wider = stems.filter((each) => words(typed).every((word) => words(each).includes(word)));
  const meant =
    wider.sort((one, other) => one.length - other.length)[0] ??
    intended(typed, stems) ??
    stems.findLast((each) => typed.startsWith(`${each}_`));
  return new LonghaulError("INVALID_OPTION", `${name} is not one of Longhaul's variables`, {
    hint: meant
      ? `Did you mean ${PREFIX}${meant}?`
      : `Unset it or remove it from .env, or name it without ${PREFIX}`,
  });
}
