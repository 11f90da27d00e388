import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";

/** The files of a store's write-ahead log, as a connection that is open on it found them. */
export class Wal {
  readonly #folder: string;
  readonly #log: string;
  readonly #index: string;
  readonly #inodes: string;
  #checkedAt: number | undefined = -1;

  constructor(path: string) {
    this.#folder = dirname(path);
    this.#log = `${path}-wal`;
    this.#index = `${path}-shm`;
    this.#inodes = this.#readInodes();
  }

  /**
   * False once either has been deleted, even if some reader has made another in its place. They are
   * looked at only when the folder has changed: after a `stat` of the log, Linux would have to sync
   * its new time with the next commit.
   */
  get isInPlace(): boolean {
    // A folder's time may be too coarse to show it.
    if (!existsSync(this.#log)) return false;
    const changedAt = statSync(this.#folder, { throwIfNoEntry: false })?.ctimeMs;
    if (changedAt === this.#checkedAt) return true;
    if (this.#readInodes() !== this.#inodes) return false;
    this.#checkedAt = changedAt;
    return true;
  }

  #readInodes(): string {
    const options = { bigint: true, throwIfNoEntry: false } as const;
    return [this.#log, this.#index].map((file) => statSync(file, options)?.ino).join();
  }
}
