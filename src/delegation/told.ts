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
  /** What the child may remember from other tasks. It too is read only if it is needed. */
  earlier: (() => AsyncIterable<unknown>) | undefined;
  readonly #unread: unknown[] = [];
  readonly #addresses: Set<string> = new Set();

  /** Any JSON. It is read only if the child goes on to name a URL. */
  add(json: unknown): void {
    this.#unread.push(json);
  }

  /** `home` is where the child is called, which a relative URL starts from. */
  async mayHaveChosen(url: string, home: URL): Promise<boolean> {
    this.#read(this.#unread.splice(0), home);
    for await (const json of this.earlier?.() ?? []) this.#read(json, home);
    this.earlier = undefined;

    const address = addressOf(url, home);
    return this.#addresses.has(address) || TASK_LIST.test(address.split("?")[0] as string);
  }

  #read(json: unknown, home: URL): void {
    JSON.stringify(json, (key, value) => {
      if (typeof value !== "string" || key === "raw") return value;
      const named = key === "url" ? [value] : URLS.flatMap((urls) => value.match(urls) ?? []);
      for (const url of new Set(named)) this.#addresses.add(addressOf(url, home));
      return undefined;
    });
  }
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
