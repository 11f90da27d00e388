import type { AccountRange } from "../store/leases.ts";
import { rangeOf } from "./account.ts";
import type { Handler } from "./handler.ts";
import { Rest } from "./rest.ts";
import { PeerRound, Round } from "./round.ts";
import { Shares } from "./shares.ts";

/** What a claim may take from the store without giving any caller more than its share. */
export interface Allotment {
  limit: number;
  /** The accounts that have their share already. */
  except: AccountRange[];
}

/** One handler's use of the node. */
interface Slots {
  used: number;
  pool: Shares;
  rest: Rest;
  /** Only for an agent that has a `concurrency`. */
  rounds: Round[];
}

/**
 * Counts the tasks that a node runs, or is about to, against its own limit, each agent's and each
 * caller's share. A slot that is taken for no account is nobody's until it is assigned.
 */
export class Capacity {
  readonly #node: Shares;
  readonly #slots: Map<Handler, Slots> = new Map();
  #total: number = 0;
  #waiting: { handler: Handler; admit: () => void }[] = [];
  #onEmpty: (() => void) | undefined;

  constructor(limit: number) {
    this.#node = new Shares(limit);
  }

  /** Takes up to `wanted` slots, and says how many it got. */
  take(handler: Handler, wanted: number, account: string = ""): number {
    const { used, pool } = this.#slotsOf(handler);
    const taken = Math.min(wanted, pool.roomFor(account), handler.concurrency - used);
    this.#count(handler, taken, account);
    return taken;
  }

  /** Takes one slot as soon as there is one, ahead of tasks that are in the store's queue. */
  async takeWhenFree(handler: Handler, account: string): Promise<void> {
    if (!this.take(handler, 1))
      await new Promise<void>((admit) => this.#waiting.push({ handler, admit }));
    this.assign(handler, account);
  }

  assign(handler: Handler, account: string): void {
    this.#count(handler, -1, "");
    this.#count(handler, 1, account);
    this.#serve(handler, account);
  }

  give(handler: Handler, count: number, account?: string): void {
    this.#count(handler, -count, account ?? "");
    // Its task may have begun before this round did.
    if (account !== undefined) this.#serve(handler, account);

    this.#waiting = this.#waiting.filter((waiter) => {
      if (!this.take(waiter.handler, 1)) return true;
      waiter.admit();
      return false;
    });
    if (this.#total === 0) this.#onEmpty?.();
  }

  /** All that a claim finds may be one caller's, so it is held to the least room that any has. */
  allot(handler: Handler, wanted: number): Allotment {
    const { pool, rest } = this.#slotsOf(handler);
    if (pool.free === 0) return { limit: 0, except: [] };

    const { leastRoom, full } = pool.survey();
    const isResting = full.size > 0 && !rest.isOver;
    return {
      limit: isResting ? 0 : Math.min(wanted, leastRoom),
      except: Array.from(full, rangeOf),
    };
  }

  /** A claim that passed over those with their share, from this time until now, found too little. */
  searched(handler: Handler, from: number): void {
    this.#slotsOf(handler).rest.begin(from);
  }

  roundsOf(handler: Handler): readonly Round[] {
    return this.#slotsOf(handler).rounds;
  }

  /** Resolves once every slot has been given back. */
  async emptied(): Promise<void> {
    if (this.#total > 0) await new Promise<void>((resolve) => (this.#onEmpty = resolve));
  }

  #slotsOf(handler: Handler): Slots {
    const known = this.#slots.get(handler);
    if (known) return known;

    const { hasOwnSlots, concurrency } = handler;
    const pool = hasOwnSlots ? new Shares(concurrency) : this.#node;
    const rounds = !hasOwnSlots && concurrency < Infinity ? [new PeerRound(), new Round()] : [];
    const slots: Slots = { used: 0, pool, rest: new Rest(), rounds };
    this.#slots.set(handler, slots);
    return slots;
  }

  #serve(handler: Handler, account: string): void {
    for (const round of this.roundsOf(handler)) round.serve(account);
  }

  #count(handler: Handler, change: number, account: string): void {
    const slots = this.#slotsOf(handler);
    slots.used += change;
    slots.pool.add(account, change);
    this.#total += change;
  }
}
