import { unescape as decoded } from "node:querystring";
import { unsigned } from "../client/reconcile.ts";

/** A bracket or a comma may be part of a URL, or may end it as in Markdown, so both are tried. */
const URLS: readonly RegExp[] = [/https?:\/\/[^\s"<>]+/gi, /https?:\/\/[^\s"<>()[\]{}'`,;|]+/gi];
const PUNCTUATION: string = ".,:;!?')]*`";
/** The one route of every agent that shows other callers' work with no id to guess. */
const TASK_LIST: RegExp = /\/tasks\/?$/i;

/**
 * What a child has been told. If it repeats a URL from that, a caller may have chosen the URL, and
 * to fetch it would lend them this server's credentials and its place in the network.
 */
export class Told {
  /** URLs that the child may remember from other tasks. They too are read only if needed. */
  earlier: (() => AsyncIterable<string>) | undefined;
  readonly #unread: unknown[] = [];
  readonly #addresses: Set<string> = new Set();

  /** Any JSON. It is read only if the child goes on to name a URL. */
  add(json: unknown): void {
    this.#unread.push(json);
  }

  /** `home` is where the child is called, which a relative URL starts from. */
  async mayHaveChosen(url: string, home: URL): Promise<boolean> {
    for (const told of urlsIn(this.#unread.splice(0))) this.#addresses.add(addressOf(told, home));
    for await (const told of this.earlier?.() ?? []) this.#addresses.add(addressOf(told, home));
    this.earlier = undefined;

    const address = addressOf(url, home);
    return this.#addresses.has(address) || TASK_LIST.test(address.split("?")[0] as string);
  }
}

/** The URLs in any JSON, as they are written. */
export function urlsIn(json: unknown): string[] {
  const found = new Set<string>();
  JSON.stringify(json, (key, value) => {
    if (typeof value !== "string" || key === "raw") return value;
    const named = key === "url" ? [value] : URLS.flatMap((urls) => value.match(urls) ?? []);
    for (const url of named) found.add(url);
    return undefined;
  });
  return [...found];
}

/** The same for each way of writing it, and at the end of a sentence. */
function addressOf(url: string, home: URL): string {
  const parsed = URL.parse(url, home.href);
  if (!parsed) return url;

  const address = decoded(unsigned(`${parsed.origin}${parsed.pathname}${parsed.search}`));
  let end = address.length;
  while (PUNCTUATION.includes(address.charAt(end - 1))) end--;
  return address.slice(0, end);
}
