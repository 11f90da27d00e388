/** `--text`, `--file`, `--data` and `--media-type`, as the parts of a message (§10.2). */

import { existsSync } from "node:fs";
import { basename } from "node:path";
import { unescape as decodeUrl } from "node:querystring";
import { unquoted } from "../../client/address.ts";
import type { Part } from "../../protocol/types.ts";
import { mediaTypeOf } from "../media-types.ts";
import { usageError } from "../session/failure.ts";
import { word } from "../session/flags.ts";
import { pathOf, readBytes, readJson, readText } from "../user-file.ts";

export const PART_FLAGS = ["text", "file", "data", "media-type"] as const;

/** One use of a part flag, in the order of the command line. */
export type PartFlag = [name: (typeof PART_FLAGS)[number], value: string];

export async function readParts(flags: PartFlag[], signal: AbortSignal): Promise<Part[]> {
  if (flags.length === 0) {
    throw usageError("There is nothing to send", "Give --text, --file or --data");
  }
  if (flags.filter(([name, value]) => name !== "text" && value === "-").length > 1) {
    throw usageError("Standard input can be read only once", "Give - to one flag");
  }

  const parts: Part[] = [];
  for (const [index, [name, value]] of flags.entries()) {
    const trimmed = word(value, `--${name}`);
    if (name === "text") parts.push({ text: value });
    else if (name === "file") parts.push(await filePart(value, signal));
    else if (name === "data") parts.push(await dataPart(value, signal));
    else label(flags[index - 1]?.[0] === "media-type" ? undefined : parts.at(-1), trimmed);
  }
  return parts;
}

/** A URL is passed on for the agent to fetch. A file is sent byte for byte. */
export async function filePart(typed: string, signal?: AbortSignal): Promise<Part> {
  const url = unquoted(typed);
  if (/^(?!file:)[a-z][a-z\d+.-]+:\/\//i.test(url)) {
    if (!URL.canParse(url)) throw usageError("The file's URL is not valid");
    const { href, pathname } = new URL(url);
    return { url: href, ...named(decodeUrl(basename(pathname))) };
  }

  const raw = (await readBytes(typed, "The file", signal)).toString("base64");
  return typed === "-" ? { raw } : { raw, ...named(basename(pathOf(typed))) };
}

/** From a file, from standard input, or written out in the flag itself. */
export async function dataPart(typed: string, signal?: AbortSignal): Promise<Part> {
  const inline = unquoted(typed);
  if (/^[{[]/.test(inline) && !existsSync(typed)) return { data: readJson(inline, "The data") };

  const text = await readText(typed, "The data file", signal);
  return { data: readJson(text, typed === "-" ? "Standard input" : typed) };
}

function named(filename: string): Part {
  return filename ? { filename, mediaType: mediaTypeOf(filename) } : {};
}

function label(part: Part | undefined, mediaType: string): void {
  if (!part) {
    const hint = "Put it straight after its part: --file report.bin --media-type application/pdf";
    throw usageError("--media-type follows no --text, --file or --data", hint);
  }
  if (!/^[\w.+-]+\/[\w.+-]+\s*(;.*)?$/.test(mediaType)) {
    const example = mediaTypeOf(`file.${mediaType}`) ?? "application/pdf";
    throw usageError(`--media-type is ${JSON.stringify(mediaType)}`, `Write it like ${example}`);
  }
  part.mediaType = mediaType;
}
