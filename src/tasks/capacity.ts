import { accountOf, requestedOwners } from "./caller.ts";
import type { Handler } from "./handler.ts";
import { Shares } from "./shares.ts";

/** Looking past one caller's queued tasks walks them all, so it gets a twentieth of the time at most. */
const REST_FACTOR: number = 20;
const LONGEST_REST_MS: number = 5000;

/** What a claim may take from the store without giving any caller more than its share. */
export interface Turn {
  limit: number;
  /** The ranges of owners who have their share already. */
  except: [from: string, before: string][];
}

/**
 * Counts the tasks that a node runs, or is about to, against its own limit, each agent's and each
 * caller's share. A slot that is taken for no owner is nobody's until it is assigned.
 */
export class Capacity {
  readonly #node: Shares;
  readonly #ownPools: Map<Handler, Shares> = new Map();
  readonly #used: Map<Handler, number> = new Map();
  readonly #nextSearchAt: Map<Handler, number> = new Map();
  #total: number = 0;
  #waiting: { handler: Handler; admit: () => void }[] = [];
  #onEmpty: (() => void) | undefined;

  constructor(limit: number) {
    this.#node = new Shares(limit);
  }

  /** Takes up to `wanted` slots, and says how many it got. */
  take(handler: Handler, wanted: number, owner: string = ""): number {
    const used = this.#used.get(handler) ?? 0;
    const room = this.#poolOf(handler).roomFor(accountOf({ owner }));
    const taken = Math.min(wanted, room, handler.concurrency - used);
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
  }

  give(handler: Handler, count: number, owner: string = ""): void {
    this.#count(handler, -count, owner);

    this.#waiting = this.#waiting.filter((waiter) => {
      if (!this.take(waiter.handler, 1)) return true;
      waiter.admit();
      return false;
    });
    if (this.#total === 0) this.#onEmpty?.();
  }

  /** All that a claim finds may be one caller's, so it is held to the least room that any has. */
  turn(handler: Handler, wanted: number): Turn {
    const pool = this.#poolOf(handler);
    const turn: Turn = { limit: Math.min(wanted, pool.roomBeyond(0)), except: [] };
    if (turn.limit === 0) return turn;

    for (const account of pool.holders.keys()) {
      const room = pool.roomFor(account);
      if (room > 0) turn.limit = Math.min(turn.limit, room);
      else turn.except.push([account, requestedOwners(account)[1]]);
    }
    const isResting = performance.now() < (this.#nextSearchAt.get(handler) ?? 0);
    if (turn.except.length > 0 && isResting) turn.limit = 0;
    return turn;
  }

  /** A claim that passed over some owners took this long. */
  searched(handler: Handler, ms: number): void {
    this.#nextSearchAt.set(
      handler,
      performance.now() + Math.min(REST_FACTOR * ms, LONGEST_REST_MS),
    );
  }

  /** Resolves once every slot has been given back. */
  async emptied(): Promise<void> {
    if (this.#total > 0) await new Promise<void>((resolve) => (this.#onEmpty = resolve));
  }

  #poolOf(handler: Handler): Shares {
    if (!handler.hasOwnSlots) return this.#node;
    const pool = this.#ownPools.get(handler) ?? new Shares(handler.concurrency);
    this.#ownPools.set(handler, pool);
    return pool;
  }

  #count(handler: Handler, change: number, owner: string): void {
    this.#used.set(handler, (this.#used.get(handler) ?? 0) + change);
    this.#total += change;
    this.#poolOf(handler).add(accountOf({ owner }), change);
  }
}
