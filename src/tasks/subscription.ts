import type { LoggedEvent } from "./events.ts";

export interface SubscriptionSource {
  /** The next stretch of the log; empty at its end. */
  read(after: number): Promise<LoggedEvent[]>;
  detach(): void;
}

/**
 * One reader's place in a task's log. It is handed live events while it keeps up, and reads the
 * log when it does not, so it holds bounded memory and never sees a gap or a repeat.
 */
export class Subscription {
  readonly #source: SubscriptionSource;
  readonly #maxBytes: number;
  #queue: LoggedEvent[] = [];
  #queuedBytes: number = 0;
  #generation: number;
  #isBehind: boolean = false;
  #end: { error?: unknown } | undefined;
  #wake: (() => void) | undefined;

  constructor(source: SubscriptionSource, after: number, maxBytes: number) {
    this.#source = source;
    this.#maxBytes = maxBytes;
    this.#generation = after;
  }

  /** The last event taken in, or undefined while the reader is fetching for itself. */
  get liveGeneration(): number | undefined {
    return this.#isBehind ? undefined : this.#generation;
  }

  /** The events that follow those returned so far. Undefined once closed. One call at a time. */
  async next(): Promise<LoggedEvent[] | undefined> {
    while (this.#queue.length === 0) {
      if (this.#end?.error) throw this.#end.error;
      if (this.#end) return undefined;

      if (this.#isBehind) await this.#readLog();
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }

    const events = this.#queue;
    this.#queue = [];
    this.#queuedBytes = 0;
    return events;
  }

  offer(events: readonly LoggedEvent[]): void {
    for (const event of events) {
      if (event.generation <= this.#generation) continue;
      if (event.generation > this.#generation + 1 || this.#queuedBytes >= this.#maxBytes) {
        this.#isBehind = true;
        break;
      }
      this.#queue.push(event);
      this.#queuedBytes += event.json.length;
      this.#generation++;
    }
    this.#wake?.();
  }

  /** Events may have been committed that were not offered. */
  fallBehind(): void {
    this.#isBehind = true;
    this.#wake?.();
  }

  /** Offers another what this has been offered, which spares it the log. Only before the first `next`. */
  share(other: Subscription): void {
    other.offer(this.#queue);
    if (this.#isBehind || this.#end) other.fallBehind();
  }

  /** Gives back the events after this one, which will be read from the log. */
  rewind(generation: number): void {
    this.#queue = [];
    this.#queuedBytes = 0;
    this.#generation = generation;
    this.#isBehind = true;
  }

  /** With an error, the reader is thrown it after what is already queued. */
  close(error?: unknown): void {
    if (this.#end) return;
    this.#end = { error };
    this.#source.detach();
    this.#wake?.();
  }

  async #readLog(): Promise<void> {
    // Cleared first: an event that is offered during the read must be able to set it again.
    this.#isBehind = false;
    const events = await this.#source.read(this.#generation);
    this.offer(events);
    if (events.length > 0) this.#isBehind = true;
  }
}
