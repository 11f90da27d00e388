import { isTerminal } from "../protocol/states.ts";
import type { StreamResponse, TaskState } from "../protocol/types.ts";
import type { LoggedEvent } from "../tasks/events.ts";
import type { Subscription } from "../tasks/subscription.ts";
import type { Hold } from "./auth/unsent.ts";

/** The events that follow a stream's first, and what counts them until they are sent. */
export interface Rest {
  subscription: Subscription;
  hold: Hold;
}

/** A serialised `StreamResponse`. A bare Message has no generation. */
export interface WireEvent {
  json: string;
  generation?: number;
  state?: TaskState;
}

/** A send's stream stays open through AUTH_REQUIRED, since the credential comes by another way (§7.6.1). */
export function endsSend(state: TaskState): boolean {
  return isTerminal(state) || state === "TASK_STATE_INPUT_REQUIRED";
}

export function wireEvent(response: StreamResponse, generation?: number): WireEvent {
  const state = "task" in response ? response.task.status.state : undefined;
  return { json: JSON.stringify(response), generation, state };
}

/** The events of one call: some that are at hand, then a subscription's, up to a state that ends it. */
export class EventStream {
  /** A replay may have nothing to say yet, so its headers should not wait for an event. */
  mayStartQuiet: boolean = false;
  #head: WireEvent[];
  #given: WireEvent[] = [];
  readonly #rest: Rest | undefined;
  readonly #endsAt: (state: TaskState) => boolean;
  #finalState: TaskState | undefined;

  constructor(head: WireEvent[], rest?: Rest, endsAt: (state: TaskState) => boolean = isTerminal) {
    this.#head = head;
    this.#rest = rest;
    this.#endsAt = endsAt;
  }

  /** It has reached its final state, as opposed to being cut short by a shutdown or a hang-up. */
  get hasEnded(): boolean {
    return this.#finalState !== undefined;
  }

  /** Once `next` has given undefined: there was more to come. A bare Message is whole by itself. */
  get isCutShort(): boolean {
    return !this.hasEnded && this.#rest !== undefined;
  }

  get finalState(): TaskState | undefined {
    return this.#finalState;
  }

  /** As many events as are ready; undefined after the last. They are the caller's until it asks again. */
  async next(): Promise<WireEvent[] | undefined> {
    if (this.hasEnded) return undefined;
    // Or a quiet stream would keep its last events, which may be a large snapshot, for days.
    this.#given.length = 0;
    const events = this.#head.length > 0 ? this.#head : this.#rest && (await nextOf(this.#rest));
    this.#head = [];
    if (!events) return undefined;

    const last = events.findIndex(({ state }) => state && this.#endsAt(state));
    if (last >= 0) {
      this.#finalState = events[last]?.state;
      this.#rest?.subscription.close();
      events.length = last + 1;
    }
    this.#given = events;
    return events;
  }
}

async function nextOf({ subscription, hold }: Rest): Promise<LoggedEvent[] | undefined> {
  hold.release();
  for (;;) {
    const events = await subscription.next();
    const room = events && hold.take(sizeOf(events) - hold.bytes);
    if (!room) return events;

    subscription.rewind((events[0] as LoggedEvent).generation - 1);
    events.length = 0;
    await room;
  }
}

export function sizeOf(events: readonly WireEvent[]): number {
  return events.reduce((bytes, { json }) => bytes + json.length, 0);
}
