import type { Query, QueryClient } from "@tanstack/react-query";

const LONGEST_REST: number = 3000;

/**
 * Reads queries again when told that they are out of date. However fast the news comes, a query has
 * one read under way at most, and rests between reads. News that arrives during a read is not lost:
 * it causes another.
 */
export class Refresher {
  readonly #client: QueryClient;
  readonly #outdated: Set<Query> = new Set();
  readonly #busy: Set<Query> = new Set();

  constructor(client: QueryClient) {
    this.#client = client;
  }

  /** For every query whose key begins with `key`. */
  refresh(...key: string[]): void {
    for (const query of this.#client.getQueryCache().findAll({ queryKey: key })) {
      this.#outdated.add(query);
      if (!this.#busy.has(query)) void this.#readWhileOutdated(query);
    }
  }

  async #readWhileOutdated(query: Query): Promise<void> {
    this.#busy.add(query);
    // A failure shows in the query's own state.
    const read = (): Promise<unknown> => query.fetch().catch(() => undefined);

    while (this.#outdated.has(query)) {
      // This joins a read that is under way, which may have begun before the news.
      while (query.state.fetchStatus !== "idle") await read();
      this.#outdated.delete(query);
      // One that is not shown is read when it next is.
      if (!query.isActive()) break;

      const start = performance.now();
      await read();
      // The dearer the read, the longer the rest, so that open tabs cannot swamp a busy server.
      const earned = Math.min(LONGEST_REST, 3 * (performance.now() - start));
      const rest = Math.max(Number(query.meta?.rest ?? 400), earned);
      await new Promise((resolve) => setTimeout(resolve, rest));
    }
    this.#busy.delete(query);
  }
}
