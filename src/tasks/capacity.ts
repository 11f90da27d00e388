import { accountOf, type OwnerRange, ownersOf } from "./caller.ts";
import type { Handler } from "./handler.ts";
import { Rest } from "./rest.ts";
import { Round } from "./round.ts";
import { Shares } from "./shares.ts";

/** What a claim may take from the store without giving any caller more than its share. */
export interface Allotment {
  limit: number;
  /** The owners who have their share already. */
  except: OwnerRange[];
}

/** One handler's use of the node. */
interface Slots {
  used: number;
  pool: Shares;
  rest: Rest;
  /** Only for an agent that has a `concurrency`. */
  round: Round | undefined;
}

/**
 * Counts the tasks that a node runs, or is about to, against its own limit, each agent's and each
 * caller's share. A slot that is taken for no owner is nobody's until it is assigned.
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
  take(handler: Handler, wanted: number, owner: string = ""): number {
    const { used, pool } = this.#slotsOf(handler);
    const taken = Math.min(wanted, pool.roomFor(accountOf({ owner })), handler.concurrency - used);
    this.#count(handler, taken, owner);
    return taken;
  }

  /** Takes one slot as soon as there is one, ahead of tasks that are in the store's queue. */
  async takeWhenFree(handler: Handler, owner: string): Promise<void> {
    if (!this.take(handler, 1))
      await new Promise<void>((admit) => this.#waiting.push({ handler, admit }));
    this.assign(handler, owner);
  }

  assign(handler: Handler, owner: string): void {
    this.#count(handler, -1, "");
    this.#count(handler, 1, owner);
    this.roundOf(handler)?.serve(accountOf({ owner }));
  }

  give(handler: Handler, count: number, owner?: string): void {
    this.#count(handler, -count, owner ?? "");
    // Its task may have begun before this round did.
    if (owner !== undefined) this.roundOf(handler)?.serve(accountOf({ owner }));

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
    const allotment: Allotment = { limit: Math.min(wanted, pool.roomBeyond(0)), except: [] };
    if (allotment.limit === 0) return allotment;

    for (const account of pool.holders.keys()) {
      const room = pool.roomFor(account);
      if (room > 0) allotment.limit = Math.min(allotment.limit, room);
      else allotment.except.push(ownersOf(account));
    }
    if (allotment.except.length > 0 && !rest.isOver) allotment.limit = 0;
    return allotment;
  }

  /** A claim that passed over those with their share, from this time until now, found too little. */
  searched(handler: Handler, from: number): void {
    this.#slotsOf(handler).rest.begin(from);
  }

  roundOf(handler: Handler): Round | undefined {
    return this.#slotsOf(handler).round;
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
    const round = !hasOwnSlots && concurrency < Infinity ? new Round() : undefined;
    const slots: Slots = { used: 0, pool, rest: new Rest(), round };
    this.#slots.set(handler, slots);
    return slots;
  }

  #count(handler: Handler, change: number, owner: string): void {
    const slots = this.#slotsOf(handler);
    slots.used += change;
    slots.pool.add(accountOf({ owner }), change);
    this.#total += change;
  }
}
