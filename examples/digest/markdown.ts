/** Writes the digest. Whatever came from a caller goes through `asText`. */

import type { Finding } from "./search.ts";
import type { Word } from "./words.ts";

/** Many renderers link an address even when it is escaped, but none looks inside a code span. */
const ADDRESS: RegExp = /((?:https?:\/\/|www\.|[\w.+-]+@)[^\s`<>]*[\w/])/i;
const MARKUP: RegExp = /[\\`*_~[\]<>&|#$]|^[-+=]|(?<=^\d+)[.)]/g;

/** The digest, a block at a time. */
export function* digest(words: Word[], findings: Finding[], skipped: string[]): Generator<string> {
  yield `# Digest: ${words.map(({ text }) => text).join(", ")}\n\n`;
  for (const [position, { text }] of findings.entries()) {
    yield `> ${asText(text)} \\[${position + 1}\\]\n\n`;
  }

  yield "## Sources\n\n";
  for (const [position, { document, line, heading }] of findings.entries()) {
    const place = `${document}, line ${line}${heading && `, under "${heading}"`}`;
    yield `${position + 1}. ${asText(place)}\n`;
  }

  if (skipped.length > 0) yield "\n## Not read\n\n";
  for (const reason of skipped) yield `- ${asText(reason)}\n`;
}

/** One line of Markdown that shows `text` as it is: no HTML, link, image or heading comes of it. */
export function asText(text: string): string {
  return text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .split(ADDRESS)
    .map((piece, position) => (position % 2 ? `\`${piece}\`` : piece.replace(MARKUP, "\\$&")))
    .join("");
}
