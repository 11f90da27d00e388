import type { AccountRange } from "../store/leases.ts";
import { peerOf, rangeOf } from "./account.ts";
import { Rest } from "./rest.ts";

/** Each is a condition in a query. Past this many, the first to have had a turn may have another. */
const MAX_CALLERS: number = 100;

/**
 * Callers taking turns at an agent's own slots, which may be too few to divide into shares.
 * Whoever has had a turn is passed over, until nobody else is waiting.
 */
export class Round {
  readonly #served: Set<string> = new Set();
  readonly #rest: Rest = new Rest();

  /** None while resting, so the oldest task goes first and no slot stands idle. */
  get passedOver(): AccountRange[] {
    return this.#rest.isOver ? Array.from(this.#served, rangeOf) : [];
  }

  protected get hasBegun(): boolean {
    return this.#served.size > 0;
  }

  serve(account: string): void {
    this.#served.add(account);
    const [first = ""] = this.#served;
    if (this.#served.size > MAX_CALLERS) this.#served.delete(first);
  }

  /** Nobody else is waiting. `searchedFrom` is when the search began, if it took one to learn so. */
  end(searchedFrom?: number): void {
    this.#served.clear();
    if (searchedFrom !== undefined) this.#rest.begin(searchedFrom);
  }
}

/**
 * A round in which all the callers behind a proxy have one turn, since one of them may pass for
 * many. It begins with a proxy's turn, so that it costs nothing where there is none.
 */
export class PeerRound extends Round {
  override serve(account: string): void {
    const peer = peerOf(account);
    if (peer !== account || this.hasBegun) super.serve(peer);
  }
}
