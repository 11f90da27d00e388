/** Files and JSON as people name, type and save them. */

import { createReadStream, existsSync } from "node:fs";
import { homedir } from "node:os";
import { addAbortSignal } from "node:stream";
import { fileURLToPath } from "node:url";
import { unquoted } from "../client/address.ts";
import { nestsDeeperThan, roundedNumber } from "../protocol/json.ts";
import { usageError } from "./session/failure.ts";

/** In base64, inside a request, a file is held in memory several times over. */
const MAX_MEBIBYTES: number = 100;
const MAX_JSON_DEPTH: number = 1000;

const PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: "does not exist",
  ENOTDIR: "does not exist",
  EISDIR: "is a folder",
  EACCES: "may not be read",
};

/** The path as it was typed if that exists, and otherwise as it was probably meant. */
export function pathOf(typed: string): string {
  if (existsSync(typed)) return typed;
  const path = unquoted(typed).replace(/^@/, "");
  if (/^file:\/\/(localhost)?\//i.test(path)) return fileURLToPath(path);

  const whole = path.replace(/^file:\/\//i, "").replace(/^~(?=$|[/\\])/, homedir);
  // A file that is dropped on a terminal has its spaces escaped, inside quotes too.
  const unescaped = whole.replace(/\\([ ()&'])/g, "$1");
  return existsSync(unescaped) ? unescaped : whole;
}

/** `-` is standard input. `what` begins the error's message. */
export async function readBytes(
  typed: string,
  what: string,
  signal?: AbortSignal,
): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    const source = typed === "-" ? process.stdin : createReadStream(pathOf(typed));
    for await (const chunk of signal ? addAbortSignal(signal, source) : source) {
      if ((size += chunk.length) > MAX_MEBIBYTES * 2 ** 20) break;
      chunks.push(chunk);
    }
  } catch (error) {
    signal?.throwIfAborted();
    const { code = "", message } = error as NodeJS.ErrnoException;
    const problem = PROBLEMS[code] ?? `cannot be read: ${message}`;
    throw usageError(`${what} ${typed} ${problem}`, `Paths are taken from ${process.cwd()}`);
  }

  if (size <= MAX_MEBIBYTES * 2 ** 20) return Buffer.concat(chunks);
  const hint = "Put it where the agent can fetch it, and give its URL with --file";
  throw usageError(`${what} ${typed} is over the limit of ${MAX_MEBIBYTES} MiB`, hint);
}

export async function readText(typed: string, what: string, signal?: AbortSignal): Promise<string> {
  const bytes = await readBytes(typed, what, signal);
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    if (!text.includes("\0")) return text;
  } catch {
    // Refused below.
  }
  throw usageError(`${what} ${typed} is not UTF-8 text`, "Save it as UTF-8");
}

/** Refuses what would reach the agent as another value than the one that was written. */
export function readJson(text: string, what: string): unknown {
  if (!text.trim()) throw usageError(`${what} is empty`, "Give one JSON value");
  if (nestsDeeperThan(text, MAX_JSON_DEPTH)) {
    throw usageError(`${what} is nested past the depth limit of ${MAX_JSON_DEPTH}`);
  }

  const value = parse(text, what);
  const rounded = roundedNumber(text);
  if (!rounded) return value;
  const problem = `has the number ${rounded[0].slice(0, 40)} on line ${lineAt(text, rounded.index)}`;
  throw usageError(`${what} ${problem}, which would be rounded`, "Put it in quotes, as a string");
}

function parse(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const reason = (error as Error).message
      .replace(/ is not valid JSON$/, "")
      .replace(/(?: in JSON)? at position (\d+).*/, (_, at) => ` on line ${lineAt(text, +at)}`);
    const hint = 'JSON is one value, with "straight double quotes", and no comments or last commas';
    throw usageError(`${what} is not valid JSON: ${reason}`, hint);
  }
}

function lineAt(text: string, position: number): number {
  return text.slice(0, position).split(/\r\n?|\n/).length;
}
