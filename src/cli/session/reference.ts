/** What `--agent-card` names: an agent's address, or a card in a file. */

import { existsSync, statSync } from "node:fs";
import { readAddress, unquoted } from "../../client/address.ts";
import { pathOf } from "../user-file.ts";

export type Reference = { url: URL } | { path: string };

export function readReference(typed: string): Reference {
  const text = unquoted(typed);
  const path = pathOf(typed);
  const looksLikePath = /^(file:|\.{0,2}[/\\]|~|[a-z]:[/\\])|^[^/:]+\.json$/i.test(text);
  if (looksLikePath || (existsSync(path) && statSync(path).isFile())) return { path };
  // A URL parser would read a port by itself as an IPv4 address.
  return { url: readAddress(text.replace(/^:?(\d{1,5})(?=$|\/)/, "localhost:$1")) };
}

export function isSameAgent(one: string, other: string): boolean {
  const place = (reference: Reference): string =>
    "url" in reference ? reference.url.origin : reference.path;
  return place(readReference(one)) === place(readReference(other));
}
