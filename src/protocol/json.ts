import { ProtocolError } from "./errors.ts";
import { KeyCount, type Layout, MAX_KEY_LENGTH } from "./key-count.ts";
import type { Metadata } from "./types.ts";

/** Whatever `JSON.stringify` might write in another way. */
const ESCAPED: RegExp = /[^ !#-[\]-\ud7ff]/;

export interface JsonLimits {
  jsonValues: number;
  jsonKeys: number;
}

/** Parses JSON, refusing deep nesting, or too many values or keys, before any of it is built. */
export function parseJson(
  text: string,
  maxDepth: number,
  maxValues: number = Infinity,
  maxKeys: number = Infinity,
): unknown {
  requireWithin(text, maxDepth, maxValues, maxKeys);
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the input, which may hold a credential.
    const position = /at position \d+/.exec((error as Error).message)?.[0];
    throw new ProtocolError("PARSE_ERROR", `Invalid JSON payload${position ? ` ${position}` : ""}`);
  }
}

export function requireWithin(
  text: string,
  maxDepth: number,
  maxValues: number,
  maxKeys: number,
): void {
  const mayHaveTooMany = maxKeys < Infinity && text.length > Math.min(maxKeys, MAX_KEY_LENGTH);
  const keys = mayHaveTooMany ? new KeyCount(maxKeys) : undefined;
  const { depth, values } = measure(text, maxDepth, maxValues, keys);
  if (depth > maxDepth) {
    throw new ProtocolError("INVALID_PARAMS", `JSON is nested past the depth limit of ${maxDepth}`);
  }
  if (values > maxValues) throw tooManyValues(maxValues);
}

export function nestsDeeperThan(json: string, limit: number): boolean {
  return measure(json, limit, Infinity).depth > limit;
}

export function countValues(json: string): number {
  return measure(json, Infinity, Infinity).values;
}

export function tooManyValues(limit: number): ProtocolError {
  const problem = `The request holds more than the limit of ${limit} values (limits.jsonValues)`;
  return new ProtocolError("INVALID_PARAMS", problem, { hint: "Send large data as a file part" });
}

/** The count of values and the depth, at the end of the text or where either passes its limit. */
function measure(
  json: string,
  maxDepth: number,
  maxValues: number,
  keys?: KeyCount,
): { depth: number; values: number } {
  /** Of the object that is open at each depth. */
  const layouts: (Layout | undefined)[] = [];
  let depth = 0;
  let values = 1;
  let last = "";
  let opening = 0;
  let closing = 0;

  for (let index = 0; index < json.length && depth <= maxDepth && values <= maxValues; index++) {
    if (json.charCodeAt(index) <= 32) continue;
    const char = json[index] as string;
    // Each value but the outermost is followed by a comma, or by the end of what holds it.
    if (char === ",") {
      values++;
    } else if (char === '"') {
      opening = index;
      index = closing = closingQuote(json, index);
    } else if (char === "{" || char === "[") {
      depth++;
      if (keys && depth > 0) layouts[depth] = undefined;
    } else if (char === "}" || char === "]") {
      depth--;
      if (last !== "{" && last !== "[") values++;
    } else if (char === ":" && keys && depth > 0) {
      layouts[depth] = keys.add(layouts[depth] ?? keys.empty, json.slice(opening + 1, closing));
    }
    last = char;
  }
  return { depth, values };
}

export function closingQuote(json: string, opening: number): number {
  for (
    let quote = json.indexOf('"', opening + 1);
    quote > 0;
    quote = json.indexOf('"', quote + 1)
  ) {
    let backslashes = 0;
    while (json[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote;
  }
  return json.length;
}

/**
 * JSON in which equal values are equal text, whatever order their keys came in. `abridge` is given
 * the content of each list and object as it grows, and may put something shorter in its place.
 */
export function canonicalJson(value: unknown, abridge: (json: string) => string = String): string {
  if (typeof value === "string") return quoted(value);
  if (typeof value === "boolean" || Number.isFinite(value)) return `${value}`;
  if (typeof value !== "object" || value === null) return "null";

  // Not `join`, which would copy a large file again at each level above it.
  let json = "";
  if (Array.isArray(value)) {
    for (const item of value)
      json = abridge(`${json}${json && ","}${canonicalJson(item, abridge)}`);
    return `[${json}]`;
  }
  for (const key of Object.keys(value).sort()) {
    const member = (value as Metadata)[key];
    if (member !== undefined)
      json = abridge(`${json}${json && ","}${quoted(key)}:${canonicalJson(member, abridge)}`);
  }
  return `{${json}}`;
}

/** Most text has nothing to escape, and looking costs a fraction of `JSON.stringify`. */
function quoted(text: string): string {
  return ESCAPED.test(text) ? JSON.stringify(text) : `"${text}"`;
}

/** The first number that parsing would turn into another, such as a 64-bit id. */
export function roundedNumber(json: string): RegExpExecArray | undefined {
  for (const token of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi)) {
    if (!token[0].startsWith('"') && !survives(token[0])) return token;
  }
  return undefined;
}

function survives(number: string): boolean {
  if (!Number.isFinite(Number(number))) return false;
  return !/^-?\d{16,}$/.test(number) || `${Number(number)}` === number;
}
