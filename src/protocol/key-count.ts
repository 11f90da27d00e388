import { ProtocolError } from "./errors.ts";

/** V8 hashes a key of over 16,383 characters by its length alone, so many take quadratic time. */
export const MAX_KEY_LENGTH: number = 16_000;

/** V8 shares no layout of many more keys than this, nor many more ways to go on from one. */
const MOST_SHARED: number = 1000;

/** The keys that an object has had so far. */
export interface Layout {
  size: number;
  next?: Map<string, Layout>;
}

/**
 * Counts the keys that are costly to parse and to write. One that follows the same keys as it did
 * in an earlier object, as in the rows of a table, is ten times cheaper, and is not counted.
 */
export class KeyCount {
  readonly empty: Layout = { size: 0 };
  readonly #limit: number;
  #count: number = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Gives the layout with one more key, or throws if that is past a limit. */
  add(layout: Layout, key: string): Layout {
    if (key.length > MAX_KEY_LENGTH)
      throw refusal(`a key that is longer than the limit of ${MAX_KEY_LENGTH} characters`);
    const known = layout.next?.get(key);
    if (known) return known;

    if (++this.#count > this.#limit)
      throw refusal(`more than the limit of ${this.#limit} keys (limits.jsonKeys)`);
    const longer: Layout = { size: layout.size + 1 };
    if (layout.size < MOST_SHARED) {
      layout.next ??= new Map();
      if (layout.next.size < MOST_SHARED) layout.next.set(key, longer);
    }
    return longer;
  }
}

function refusal(excess: string): ProtocolError {
  return new ProtocolError("INVALID_PARAMS", `The request holds ${excess}`, {
    hint: "Send large data as a list of rows, or as a file part",
  });
}
