import { REDACTED } from "../protocol/errors.ts";
import { isRecord } from "../protocol/spelling.ts";
import type { Part } from "../protocol/types.ts";
import type { Spelling } from "./secrets.ts";

type Range = [from: number, to: number];

/** Takes the secrets that an agent was sent out of what it says. Anything else stays exactly as it is. */
export class Mask {
  readonly #secrets: () => readonly Spelling[];

  /** `secrets` is asked each time, since there may be more with each request. */
  constructor(secrets: () => readonly Spelling[]) {
    this.#secrets = secrets;
  }

  get isEmpty(): boolean {
    return this.#secrets().length === 0;
  }

  text(text: string): string {
    return this.across([text])[0] as string;
  }

  /** Any JSON, keys included. */
  value<T>(value: T): T {
    if (this.isEmpty) return value;
    if (typeof value === "string") return this.text(value) as T;
    if (Array.isArray(value)) return value.map((each) => this.value(each)) as T;
    if (!isRecord(value)) return value;

    const entries = Object.entries(value).map(([key, each]) => {
      const isNamed = typeof each === "string" && this.#isNamedSecret(key, each);
      return [this.text(key), isNamed ? REDACTED : this.value(each)];
    });
    return Object.fromEntries(entries) as T;
  }

  /** Each `url` is left, since its file may have yet to be fetched. */
  parts(parts: Part[], contents?: readonly string[]): Part[] {
    if (this.isEmpty) return parts;
    const masked = contents ?? this.across(parts.map(contentOf));
    return parts.map((part, index) => {
      const { text: _, raw: __, url: ___, ...rest } = part;
      return { ...withContent(part, masked[index] as string), ...this.value(rest) };
    });
  }

  async *bytes(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    if (this.isEmpty) return yield* chunks;
    let held = "";
    for await (const chunk of chunks) {
      const text = this.text(held + Buffer.from(chunk).toString("latin1"));
      held = this.dangling(text);
      yield Buffer.from(text.slice(0, text.length - held.length), "latin1");
    }
    yield Buffer.from(held, "latin1");
  }

  /** Pieces of one text. A secret that spans several is marked in the one where it ends. */
  across(pieces: readonly string[]): readonly string[] {
    const whole = pieces.join("");
    const ranges = this.#find(whole).reverse();
    if (ranges.length === 0) return pieces;

    let at = 0;
    return pieces.map((piece) => {
      const end = at + piece.length;
      let kept = "";
      while (at < end) {
        const [from, to] = ranges.at(-1) ?? [Infinity, Infinity];
        kept += whole.slice(at, Math.min(from, end));
        at = Math.min(to, end);
        if (to > end) break;
        kept += REDACTED;
        ranges.pop();
      }
      return kept;
    });
  }

  /** The longest end of the text that could be the beginning of a secret. */
  dangling(text: string): string {
    let from = text.length;
    for (const { text: secret } of this.#secrets()) {
      const first = secret.charAt(0);
      let at = text.indexOf(first, text.length - secret.length + 1);
      while (at >= 0 && at < from && !secret.startsWith(text.slice(at)))
        at = text.indexOf(first, at + 1);
      if (at >= 0) from = Math.min(from, at);
    }
    return text.slice(from);
  }

  /** In order, with those that overlap made one. */
  #find(whole: string): Range[] {
    const found: Range[] = [];
    for (const { text, lead } of this.#secrets()) {
      for (let at = whole.indexOf(text); at >= 0; at = whole.indexOf(text, at + text.length)) {
        const to = at + text.length;
        const isLongerWord = lead > 0 && /\w/.test(whole.charAt(to));
        if (!isLongerWord) found.push([at + lead, to]);
      }
    }

    const ranges: Range[] = [];
    for (const range of found.sort(([one], [other]) => one - other)) {
      const last = ranges.at(-1);
      if (last && range[0] < last[1]) last[1] = Math.max(last[1], range[1]);
      else ranges.push(range);
    }
    return ranges;
  }

  #isNamedSecret(name: string, value: string): boolean {
    const pair = `${name}=${value}`;
    return this.#secrets().some(({ text, lead }) => lead > 0 && text === pair);
  }
}

/** A part's text, or its bytes one to a character. */
export function contentOf({ text, raw = "" }: Part): string {
  return text ?? Buffer.from(raw, "base64").toString("latin1");
}

export function withContent(part: Part, content: string): Part {
  if (part.text !== undefined) return { ...part, text: content };
  if (part.raw === undefined) return part;
  return { ...part, raw: Buffer.from(content, "latin1").toString("base64") };
}
