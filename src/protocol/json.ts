import { ProtocolError } from "./errors.ts";
import type { Metadata } from "./types.ts";

/** Parses JSON, refusing deep nesting or too many values before any of it is built. */
export function parseJson(text: string, maxDepth: number, maxValues: number = Infinity): unknown {
  if (nestsDeeperThan(text, maxDepth)) {
    throw new ProtocolError("INVALID_PARAMS", `JSON is nested past the depth limit of ${maxDepth}`);
  }
  if (text.length > maxValues && countValues(text, maxValues) > maxValues)
    throw tooManyValues(maxValues);

  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own message quotes the input, which may hold a credential.
    const position = /at position \d+/.exec((error as Error).message)?.[0];
    throw new ProtocolError("PARSE_ERROR", `Invalid JSON payload${position ? ` ${position}` : ""}`);
  }
}

export function nestsDeeperThan(json: string, limit: number): boolean {
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const char = json[index];
    if (char === '"') index = closingQuote(json, index);
    else if (char === "}" || char === "]") depth--;
    else if ((char === "{" || char === "[") && ++depth > limit) return true;
  }
  return false;
}

export function tooManyValues(limit: number): ProtocolError {
  const problem = `The request holds more than the limit of ${limit} values (limits.jsonValues)`;
  return new ProtocolError("INVALID_PARAMS", problem, { hint: "Send large data as a file part" });
}

/** Each value but the outermost is followed by a comma, or by the end of what holds it. Stops past `limit`. */
export function countValues(json: string, limit: number = Infinity): number {
  let values = 1;
  let last = "";
  for (let index = 0; index < json.length && values <= limit; index++) {
    const char = json[index] as string;
    if (char === '"') index = closingQuote(json, index);
    else if (char === "," || (char === "]" && last !== "[") || (char === "}" && last !== "{"))
      values++;
    if (char > " ") last = char;
  }
  return values;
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

/** JSON in which equal values are equal text, whatever order their keys came in. */
export function canonicalJson(value: unknown): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);

  // Not `join`, which would copy a large file again at each level above it.
  let json = "";
  if (Array.isArray(value)) {
    for (const item of value) json += `${json && ","}${canonicalJson(item)}`;
    return `[${json}]`;
  }
  for (const key of Object.keys(value).sort()) {
    const member = (value as Metadata)[key];
    if (member !== undefined)
      json += `${json && ","}${JSON.stringify(key)}:${canonicalJson(member)}`;
  }
  return `{${json}}`;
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
