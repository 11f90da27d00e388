import { taskNotFound } from "../protocol/errors.ts";
import type { Environment } from "./core.ts";
import { type LoggedEvent, loggedEvents } from "./events.ts";
import { Subscription } from "./subscription.ts";

interface Feed {
  subscriptions: Set<Subscription>;
  /** Set while the log is being read for all of them. */
  reading?: { again: boolean; upTo: number };
}

/** Hands committed events to this node's subscribers. */
export class Feeds {
  readonly #environment: Environment;
  readonly #feeds: Map<string, Feed> = new Map();
  #isClosed: boolean = false;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  /** The events numbered above `after`. If some may exist already, call `fallBehind` on it. */
  subscribe(taskId: string, after: number): Subscription {
    const feed = this.#feeds.get(taskId) ?? { subscriptions: new Set() };
    this.#feeds.set(taskId, feed);

    const subscription = new Subscription(
      {
        read: (generation) => this.#read(taskId, generation),
        detach: () => {
          feed.subscriptions.delete(subscription);
          if (feed.subscriptions.size === 0) this.#feeds.delete(taskId);
        },
      },
      after,
      this.#environment.limits.subscriberBytes,
    );
    feed.subscriptions.add(subscription);
    if (this.#isClosed) subscription.close();
    return subscription;
  }

  isWatched(taskId: string): boolean {
    return this.#feeds.has(taskId);
  }

  /** False while its only subscriber is the send that is still creating it. */
  hasStarted(taskId: string): boolean {
    const subscriptions = [...(this.#feeds.get(taskId)?.subscriptions ?? [])];
    return subscriptions.some((subscription) => subscription.liveGeneration !== 0);
  }

  watchedTasks(): string[] {
    return [...this.#feeds.keys()];
  }

  publish(taskId: string, events: readonly LoggedEvent[]): void {
    for (const subscription of this.#feeds.get(taskId)?.subscriptions ?? []) {
      subscription.offer(events);
    }
  }

  /** Fetches what another node has committed, once for all subscribers. Never rejects. */
  async catchUp(taskId: string, upTo: number = Infinity): Promise<void> {
    const feed = this.#feeds.get(taskId);
    if (!feed) return;
    if (feed.reading) {
      feed.reading.again = true;
      feed.reading.upTo = Math.max(feed.reading.upTo, upTo);
      return;
    }

    const reading = { again: true, upTo };
    feed.reading = reading;
    try {
      while (reading.again) {
        reading.again = false;
        let after = Infinity;
        for (const each of feed.subscriptions)
          after = Math.min(after, each.liveGeneration ?? after);
        if (after >= reading.upTo) break;

        const events = await this.#read(taskId, after);
        this.publish(taskId, events);
        if (events.length > 0) reading.again = true;
      }
    } catch (error) {
      // Nothing is lost: the next poll reads from the same place.
      this.#environment.log.debug({ err: error, taskId }, "could not read new events");
    }
    feed.reading = undefined;
  }

  /** Ends a task's streams with an error. */
  fail(taskId: string, error: unknown): void {
    for (const subscription of this.#feeds.get(taskId)?.subscriptions ?? []) {
      subscription.close(error);
    }
  }

  /** Ends every stream, and any that is opened later. */
  close(): void {
    this.#isClosed = true;
    for (const taskId of this.watchedTasks()) this.fail(taskId, undefined);
  }

  async #read(taskId: string, after: number): Promise<LoggedEvent[]> {
    const { store, limits } = this.#environment;
    const rows = await store.log.events(taskId, { after, maxBytes: limits.subscriberBytes });
    const events = loggedEvents(rows, after);
    // Only deleting a task removes events.
    if (events[0] && events[0].generation !== after + 1) throw taskNotFound(taskId);
    return events;
  }
}
