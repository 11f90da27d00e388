import { ProtocolError } from "../protocol/errors.ts";

/** A caller may hold this many times what is left: 90% if alone, and the next 90% of the rest. */
const RATIO: number = 9;

/** Something limited, of which no caller can take so much that none is left for a newcomer. */
export class Shares {
  readonly #limit: number;
  readonly #held: Map<string, number> = new Map();
  #total: number = 0;

  constructor(limit: number) {
    this.#limit = limit;
  }

  get free(): number {
    return Math.max(this.#limit - this.#total, 0);
  }

  /** Who holds some, and how much. */
  get holders(): ReadonlyMap<string, number> {
    return this.#held;
  }

  /** The empty account is all the callers who cannot be told apart, so it has nobody to leave room for. */
  roomFor(account: string): number {
    if (account === "") return this.free;
    return this.roomBeyond(this.#held.get(account) ?? 0);
  }

  /** How much more a caller who holds this much may take. */
  roomBeyond(held: number): number {
    return Math.max(Math.ceil((RATIO * this.free - held) / (RATIO + 1)), 0);
  }

  /** The 429 for an account that has no room. `limit` is as in "the limit of 10 tasks (its option)". */
  refusal(account: string, limit: string): ProtocolError | undefined {
    if (this.roomFor(account) > 0) return undefined;
    const who = this.free > 0 ? "This caller has its share of" : "The server has reached";
    return new ProtocolError("OVERLOADED", `${who} ${limit}`, {
      hint: "Send the request again later",
    });
  }

  add(account: string, change: number): void {
    const held = (this.#held.get(account) ?? 0) + change;
    if (held === 0) this.#held.delete(account);
    else this.#held.set(account, held);
    this.#total += change;
  }
}
