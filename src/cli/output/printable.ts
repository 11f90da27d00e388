/** Making other people's text safe to print. */

import { stripVTControlCharacters } from "node:util";

/** An escape and what follows it, bounded because Node's stripping is quadratic in the length. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for
const SEQUENCE: RegExp = /[\x1b\x9b](?:[^\x1b\x9b]|\x1b\\){0,255}/g;

/**
 * Keeps line feeds and tabs, and no other control character. So a sequence that is split between
 * two chunks is harmless too: whatever is left of it has lost its ESC.
 */
export function printable(text: string): string {
  return text.replace(SEQUENCE, stripVTControlCharacters).replace(/[^\P{Cc}\n\t]/gu, "");
}

/** For a field's value, which must neither begin another line nor reorder its own. */
export function oneLine(text: string): string {
  return printable(text)
    .replace(/[\n\t\u2028\u2029]+/g, " ")
    .replace(/[\u202a-\u202e\u2066-\u2069]/g, "")
    .trim();
}

/** `JSON.stringify` leaves DEL and the C1 controls as they are, and terminals obey those. */
export function printableJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, undefined, indent).replace(
    /[\u007f-\u009f]/g,
    (control) => `\\u00${control.charCodeAt(0).toString(16)}`,
  );
}

export function describeSize(bytes: number): string {
  const units = ["kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(bytes) / 3), units.length);
  if (power < 1) return `${bytes} ${bytes === 1 ? "byte" : "bytes"}`;
  return `${(bytes / 1000 ** power).toFixed(1)} ${units[power - 1]}`;
}
