/** Few enough that a turn of the event loop stays short, and enough to share a commit. */
const AT_ONCE: number = 50;

/**
 * Spreads a crowd over turns of the event loop. A thousand hops that start or end together would
 * otherwise go through each stage in one piece, while no request is answered.
 */
export class Turns {
  readonly #waiting: (() => void)[] = [];
  #taken: number = 0;

  /** Undefined if the caller may carry on at once. */
  take(): Promise<void> | undefined {
    if (this.#taken === AT_ONCE) return new Promise((admit) => this.#waiting.push(admit));
    if (this.#taken++ === 0) setImmediate(() => this.#next());
    return undefined;
  }

  #next(): void {
    const admitted = this.#waiting.splice(0, AT_ONCE);
    this.#taken = admitted.length;
    if (admitted.length > 0) setImmediate(() => this.#next());
    for (const admit of admitted) admit();
  }
}
