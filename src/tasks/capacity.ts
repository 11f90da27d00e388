import type { Handler } from "./handler.ts";

/** Counts the tasks that a node runs, or is about to, against its own limit and each agent's. */
export class Capacity {
  readonly #limit: number;
  readonly #used: Map<Handler, number> = new Map();
  #total: number = 0;
  /** The part of the total that counts against the node's limit. */
  #shared: number = 0;
  #waiting: { handler: Handler; admit: () => void }[] = [];
  #onEmpty: (() => void) | undefined;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Takes up to `wanted` slots, and says how many it got. */
  take(handler: Handler, wanted: number): number {
    const used = this.#used.get(handler) ?? 0;
    const shared = handler.hasOwnSlots ? Infinity : this.#limit - this.#shared;
    const taken = Math.min(wanted, shared, handler.concurrency - used);
    this.#count(handler, taken);
    return taken;
  }

  /** Takes one slot as soon as there is one, ahead of tasks that are in the store's queue. */
  async takeWhenFree(handler: Handler): Promise<void> {
    if (this.take(handler, 1)) return;
    await new Promise<void>((admit) => this.#waiting.push({ handler, admit }));
  }

  give(handler: Handler, count: number): void {
    this.#count(handler, -count);

    this.#waiting = this.#waiting.filter((waiter) => {
      if (!this.take(waiter.handler, 1)) return true;
      waiter.admit();
      return false;
    });
    if (this.#total === 0) this.#onEmpty?.();
  }

  /** Resolves once every slot has been given back. */
  async emptied(): Promise<void> {
    if (this.#total > 0) await new Promise<void>((resolve) => (this.#onEmpty = resolve));
  }

  #count(handler: Handler, change: number): void {
    this.#used.set(handler, (this.#used.get(handler) ?? 0) + change);
    this.#total += change;
    if (!handler.hasOwnSlots) this.#shared += change;
  }
}
