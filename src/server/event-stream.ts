import { isTerminal } from "../protocol/states.ts";
import type { StreamResponse, TaskState } from "../protocol/types.ts";
import type { Subscription } from "../tasks/subscription.ts";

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
  readonly #subscription: Subscription | undefined;
  readonly #endsAt: (state: TaskState) => boolean;
  #finalState: TaskState | undefined;

  constructor(
    head: WireEvent[],
    subscription?: Subscription,
    endsAt: (state: TaskState) => boolean = isTerminal,
  ) {
    this.#head = head;
    this.#subscription = subscription;
    this.#endsAt = endsAt;
  }

  /** It has reached its final state, as opposed to being cut short by a shutdown or a hang-up. */
  get hasEnded(): boolean {
    return this.#finalState !== undefined;
  }

  /** Once `next` has given undefined: there was more to come. A bare Message is whole by itself. */
  get isCutShort(): boolean {
    return !this.hasEnded && this.#subscription !== undefined;
  }

  get finalState(): TaskState | undefined {
    return this.#finalState;
  }

  /** As many events as are ready; undefined after the last. */
  async next(): Promise<WireEvent[] | undefined> {
    if (this.hasEnded) return undefined;
    const events = this.#head.length > 0 ? this.#head : await this.#subscription?.next();
    this.#head = [];

    const last = events?.findIndex(({ state }) => state && this.#endsAt(state)) ?? -1;
    if (last < 0) return events;
    this.#finalState = events?.[last]?.state;
    this.#subscription?.close();
    return events?.slice(0, last + 1);
  }
}
