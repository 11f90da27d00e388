import { ProtocolError } from "../protocol/errors.ts";
import { peerOf } from "./account.ts";

/** A caller may hold this many times what is left: 90% if alone, and the next 90% of the rest. */
const RATIO: number = 9;

/**
 * Something limited, of which no caller can take so much that none is left for a newcomer. The
 * callers behind a proxy divide its share in the same way, so a forged one takes from them alone.
 */
export class Shares {
  readonly #limit: number;
  readonly #held: Map<string, number> = new Map();
  /** What each proxy's callers hold together. */
  readonly #forwarded: Map<string, number> = new Map();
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
    const peer = peerOf(account);
    const room = roomIn(this.free, this.#heldThrough(peer));
    return peer === account ? room : roomIn(room, this.#held.get(account));
  }

  /** Who has no room, and the least that anyone else has, newcomers included. */
  survey(): { full: Set<string>; leastRoom: number } {
    const full = new Set<string>();
    let leastRoom = roomIn(roomIn(this.free));
    for (const account of this.#held.keys()) {
      const peer = peerOf(account);
      const [room, peerRoom] = [this.roomFor(account), this.roomFor(peer)];
      if (room === 0) full.add(peerRoom === 0 ? peer : account);
      if (peerRoom > 0) leastRoom = Math.min(leastRoom, room || roomIn(peerRoom));
    }
    return { full, leastRoom };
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
    const peer = peerOf(account);
    if (peer !== account) addTo(this.#forwarded, peer, change);
    addTo(this.#held, account, change);
    this.#total += change;
  }

  /** Counts no more than the account could take if it were alone, so that the rest stays free. */
  addUpToShare(account: string, count: number): void {
    const peer = peerOf(account);
    const most = account === "" ? this.#limit : roomIn(this.#limit);
    const own = (peer === account ? most : roomIn(most)) - (this.#held.get(account) ?? 0);
    this.add(account, Math.min(count, own, most - this.#heldThrough(peer)));
  }

  #heldThrough(peer: string): number {
    return (this.#held.get(peer) ?? 0) + (this.#forwarded.get(peer) ?? 0);
  }
}

/** How much more of what is free a caller who holds this much may take. */
function roomIn(free: number, held: number = 0): number {
  return Math.max(Math.ceil((RATIO * free - held) / (RATIO + 1)), 0);
}

function addTo(counts: Map<string, number>, account: string, change: number): void {
  const count = (counts.get(account) ?? 0) + change;
  if (count === 0) counts.delete(account);
  else counts.set(account, count);
}
