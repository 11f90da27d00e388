import { REDACTED } from "../protocol/errors.ts";
import { isRecord } from "../protocol/spelling.ts";
import type { Part, Task } from "../protocol/types.ts";
import type { Spelling } from "./secrets.ts";

type Range = [from: number, to: number];

/** The end of a text that cannot be masked until more has come, and the secrets found in it so far. */
export interface Tail {
  text: string;
  ranges: readonly Range[];
}

export const NO_TAIL: Tail = { text: "", ranges: [] };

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
    return this.after(NO_TAIL, [text], false).pieces[1] as string;
  }

  /** Any JSON, keys included. */
  value<T>(value: T): T {
    if (this.isEmpty) return value;
    // Found once, for a large value has many short strings and there may be a thousand secrets.
    const secrets = this.#secrets();
    const shortest = secrets.reduce((least, { text }) => Math.min(least, text.length), Infinity);
    const named = new Set(secrets.filter(({ lead }) => lead > 0).map(({ text }) => text));

    const mask = (json: unknown): unknown => {
      if (typeof json === "string") return json.length < shortest ? json : this.text(json);
      if (Array.isArray(json)) return json.map(mask);
      if (!isRecord(json)) return json;

      const entries = Object.entries(json).map(([key, each]) => {
        const isNamed = typeof each === "string" && named.has(`${key}=${each}`);
        return [mask(key), isNamed ? REDACTED : mask(each)];
      });
      return Object.fromEntries(entries);
    };
    return mask(value) as T;
  }

  /** Each `url` is left, since its file may have yet to be fetched. */
  parts(parts: Part[], contents?: readonly string[]): Part[] {
    if (this.isEmpty) return parts;
    const masked = contents ?? this.after(NO_TAIL, parts.map(contentOf), false).pieces.slice(1);
    return parts.map((part, index) => {
      const { text: _, raw: __, url: ___, ...rest } = part;
      return { ...withContent(part, masked[index] as string), ...this.value(rest) };
    });
  }

  /** A whole task that is only to be shown, so its links are masked too. */
  task(task: Task): Task {
    const inside = <T extends { parts: Part[] }>(holder: T): T => ({
      ...holder,
      parts: this.parts(holder.parts),
    });
    const { status, history, artifacts } = task;
    return this.value({
      ...task,
      status: { ...status, message: status.message && inside(status.message) },
      history: history?.map(inside),
      artifacts: artifacts?.map(inside),
    });
  }

  async *bytes(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    if (this.isEmpty) return yield* chunks;
    let tail = NO_TAIL;
    for await (const chunk of chunks) {
      const next = this.after(tail, [Buffer.from(chunk).toString("latin1")], true);
      const text = next.pieces.join("");
      tail = next.tail;
      yield Buffer.from(text.slice(0, text.length - tail.text.length), "latin1");
    }
    yield Buffer.from(this.after(tail, [], false).pieces.join(""), "latin1");
  }

  /**
   * Pieces of one text, masked, with the earlier tail as the first. A secret that spans several is
   * marked in the one where it ends. If more may follow, the new tail is left as it is.
   */
  after(
    earlier: Tail,
    added: readonly string[],
    isOpen: boolean,
  ): { pieces: readonly string[]; tail: Tail } {
    const pieces = [earlier.text, ...added];
    const whole = pieces.join("");
    const settled = isOpen ? this.#danglingFrom(whole) : whole.length;
    const ranges = this.#find(whole, earlier.ranges, isOpen);
    const open = ranges.filter(([, to]) => to > settled);
    const tail: Tail = {
      text: whole.slice(settled),
      ranges: open.map(([from, to]) => [Math.max(from - settled, 0), to - settled]),
    };
    if (ranges.length === 0) return { pieces, tail };

    const ahead = ranges.filter(([from]) => from < settled).reverse();
    let at = 0;
    const masked = pieces.map((piece) => {
      const end = at + piece.length;
      let kept = "";
      while (at < end) {
        const [from, to] = ahead.at(-1) ?? [Infinity, Infinity];
        kept += whole.slice(at, Math.min(from, end));
        at = Math.min(to, settled, end);
        if (!ahead.length || Math.min(to, settled) > end) break;
        // One that runs into the tail is marked when that is settled.
        if (to <= settled) kept += REDACTED;
        ahead.pop();
      }
      at = end;
      return kept;
    });
    return { pieces: masked, tail };
  }

  /** Where the longest end of the text begins that could be a secret, depending on what follows. */
  #danglingFrom(text: string): number {
    let from = text.length;
    for (const { text: secret, lead } of this.#secrets()) {
      const first = secret.charAt(0);
      // All of a weak one may yet turn out to be the beginning of a longer word.
      let at = text.indexOf(first, text.length - secret.length + (lead > 0 ? 0 : 1));
      while (at >= 0 && at < from && !secret.startsWith(text.slice(at)))
        at = text.indexOf(first, at + 1);
      if (at >= 0) from = Math.min(from, at);
    }
    return from;
  }

  /** In order, with those that overlap made one. */
  #find(whole: string, known: readonly Range[], isOpen: boolean): Range[] {
    const found = known.map((range): Range => [...range]);
    for (const { text, lead } of this.#secrets()) {
      for (let at = whole.indexOf(text); at >= 0; at = whole.indexOf(text, at + text.length)) {
        const to = at + text.length;
        const mayBeLongerWord =
          lead > 0 && (to < whole.length ? /\w/.test(whole.charAt(to)) : isOpen);
        if (!mayBeLongerWord) found.push([at + lead, to]);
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
