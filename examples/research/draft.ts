/** A draft as Markdown, which a person can edit and send back. */

import { asText, fromText } from "../text/escape.ts";

export interface Claim {
  text: string;
  document: string;
  line: number;
}

const BULLET: RegExp = /^[-*•]\s+/;
const PLACE: RegExp = /^(.+),\s*line\s*(\d+)\]\.?$/i;

export function writeDraft(claims: Claim[]): string {
  return claims
    .map(({ text, document, line }) => `- ${asText(text)} [${asText(document)}, line ${line}]`)
    .join("\n");
}

/** Nothing, if any line does not name its source. */
export function readDraft(markdown: string): Claim[] | undefined {
  const lines = markdown.split("\n").map((line) => line.trim().replace(BULLET, ""));
  const claims = lines.filter(Boolean).map(readClaim);
  return claims.every((claim) => claim !== undefined) ? claims : undefined;
}

export function sentences(text: string): string[] {
  const segments = new Intl.Segmenter("en", { granularity: "sentence" }).segment(text);
  return Array.from(segments, ({ segment }) => segment.trim());
}

function readClaim(markdown: string): Claim | undefined {
  const split = markdown.lastIndexOf(" [");
  const [, document, line] = PLACE.exec(markdown.slice(split + 2)) ?? [];
  if (split < 0 || !document) return undefined;
  const text = fromText(markdown.slice(0, split)).trim();
  return { text, document: fromText(document), line: Number(line) };
}
