import type { Delivery } from "../store/deliveries.ts";

/** A delivery that lasts this long is waiting on its receiver, and not just taking its turn. */
export const STALL_MS: number = 2000;

/**
 * The places that a node has for deliveries to one origin. No URL may take more than three
 * quarters of them, so one that hangs leaves room for its neighbours. It does no I/O.
 */
export class Places {
  readonly #perUrl: number;
  /** By origin and then URL, when each delivery began, the earliest first. */
  readonly #origins: Map<string, Map<string, Map<Delivery, number>>> = new Map();

  constructor(perHost: number) {
    this.#perUrl = perHost - Math.floor(perHost / 4);
  }

  /**
   * How many to claim at most. A row's URL is sealed, so it is known only once the row is claimed.
   * While a queue moves, none is claimed that might have to be put back.
   */
  worthClaiming(origin: string, now: number): number {
    let most = this.#perUrl;
    for (const starts of this.#origins.get(origin)?.values() ?? []) {
      const [earliest = now] = starts.values();
      const isStalled = now - earliest >= STALL_MS;
      if (!isStalled) most = Math.min(most, this.#perUrl - starts.size);
    }
    return most;
  }

  /** Gives the function that frees the place, or undefined if the URL has its share. */
  take(row: Delivery, url: string, now: number): (() => void) | undefined {
    const urls = this.#origins.get(row.origin) ?? new Map<string, Map<Delivery, number>>();
    const starts = urls.get(url) ?? new Map<Delivery, number>();
    if (starts.size >= this.#perUrl) return undefined;

    this.#origins.set(row.origin, urls.set(url, starts.set(row, now)));
    return () => {
      starts.delete(row);
      if (starts.size === 0) urls.delete(url);
      if (urls.size === 0) this.#origins.delete(row.origin);
    };
  }
}
