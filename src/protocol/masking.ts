import { REDACTED } from "./errors.ts";

/** A run of the characters that tokens are made of, too long to be an ordinary word. */
const TOKEN: RegExp = /[^\s"',;=&]{16,}/g;

/** Hides whatever in `sent` could be a secret: those who refuse a credential often quote it. */
export function withoutTokens(text: string, sent: Iterable<unknown>): string {
  const tokens = [...sent].join(" ").match(TOKEN) ?? [];
  return [...tokens].reduce((rest, token) => rest.replaceAll(token, REDACTED), text);
}
