import type { Delivery, Progress } from "../store/deliveries.ts";
import type { Store } from "../store/store.ts";

interface Entry {
  progress: Progress;
  resolve(row: Delivery | undefined): void;
  reject(error: unknown): void;
}

const MAX_BATCH: number = 500;

/** Records tries. Those that end together share a statement, and so an fsync. */
export class Ledger {
  readonly #store: Store;
  readonly #leaseMs: number;
  readonly #waiting: Entry[] = [];
  #isFlushing: boolean = false;

  constructor(store: Store, leaseMs: number) {
    this.#store = store;
    this.#leaseMs = leaseMs;
  }

  /** The webhook as it now is; undefined if it was deleted, or another claim has taken it. */
  record(progress: Progress): Promise<Delivery | undefined> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ progress, resolve, reject });
      if (!this.#isFlushing) void this.#flush();
    });
  }

  async #flush(): Promise<void> {
    this.#isFlushing = true;
    while (this.#waiting.length > 0) {
      await new Promise((resolve) => setImmediate(resolve));
      const batch = this.#waiting.splice(0, MAX_BATCH);
      try {
        const tries = batch.map(({ progress }) => progress);
        const rows = await this.#store.deliveries.record(tries, this.#leaseMs);
        const byKey = new Map(rows.map((row) => [keyOf(row), row]));
        for (const { progress, resolve } of batch) {
          const row = byKey.get(keyOf(progress));
          // A claim that ran out can share a batch with the one that took over from it.
          resolve(row?.holder && row.holder !== progress.holder ? undefined : row);
        }
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    }
    this.#isFlushing = false;
  }
}

function keyOf({ taskId, id }: Progress | Delivery): string {
  return `${taskId} ${id}`;
}
