/** Writes the digest. Whatever came from a caller goes through `asText`. */

import { asText } from "../text/escape.ts";
import type { Finding } from "../text/search.ts";
import type { Word } from "../text/words.ts";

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
