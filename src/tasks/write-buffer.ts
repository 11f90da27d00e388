import type { Schedule } from "../store/commit.ts";
import type { Checkpoint } from "./checkpoints.ts";
import type { DraftEvent } from "./events.ts";

/** Things that must be committed together. */
export interface Change {
  events?: readonly DraftEvent[];
  checkpoints?: readonly Checkpoint[];
  schedule?: Schedule;
  /** The task has moved on, so its earlier crashes are forgotten. */
  progressed?: boolean;
  /** Decided on the assumption that no answer has come: withdrawn if one has. */
  tentative?: boolean;
}

export interface MergedChange {
  events: DraftEvent[];
  checkpoints: Checkpoint[];
  schedule?: Schedule;
  progressed: boolean;
}

interface Entry {
  change: Change;
  settle?: (written: boolean) => void;
}

/** A writer that gets this far ahead of the log is made to wait. */
const HIGH_WATER_BYTES: number = 256 * 1024;

/** What a run has written and the log does not yet hold, in order. */
export class WriteBuffer {
  #queued: Entry[] = [];
  #queuedBytes: number = 0;
  #urgent: number = 0;
  /** Kept as it is until its outcome is known, so that sending it again cannot apply it twice. */
  #sent: Entry[] = [];
  #paused: { promise: Promise<void>; resume: () => void } | undefined;

  get isEmpty(): boolean {
    return this.#queued.length === 0 && this.#sent.length === 0;
  }

  /** Somebody is waiting for the next commit. */
  get isUrgent(): boolean {
    return this.#urgent > 0 || this.#paused !== undefined || this.#sent.length > 0;
  }

  add(change: Change): Promise<boolean> {
    this.#urgent++;
    return new Promise((settle) => this.#queued.push({ change, settle }));
  }

  append(change: Change): Promise<void> | undefined {
    this.#queued.push({ change });
    // Even an entry with no event counts, or a loop of them would never yield.
    this.#queuedBytes += change.events?.[0]?.json.length ?? 256;
    if (this.#queuedBytes < HIGH_WATER_BYTES) return undefined;

    if (!this.#paused) {
      let resume = (): void => {};
      const promise = new Promise<void>((resolve) => (resume = resolve));
      this.#paused = { promise, resume };
    }
    return this.#paused.promise;
  }

  /** The next commit. */
  send(): MergedChange {
    if (this.#sent.length === 0) {
      this.#sent = this.#queued;
      this.#emptyQueue();
    }
    return merge(this.#sent);
  }

  /** The commit that was sent is durable. */
  confirm(): MergedChange {
    const sent = this.#sent;
    this.#sent = [];
    for (const entry of sent) entry.settle?.(true);
    return merge(sent);
  }

  /** An answer came first, so the commit that was sent was not applied and now never will be. */
  rebase(): void {
    this.#queued = [...this.#sent, ...this.#queued].filter(({ change, settle }) => {
      if (change.tentative) settle?.(false);
      return !change.tentative;
    });
    this.#sent = [];
  }

  clear(): void {
    this.#sent = [];
    this.#emptyQueue();
  }

  #emptyQueue(): void {
    this.#queued = [];
    this.#queuedBytes = 0;
    this.#urgent = 0;
    this.#paused?.resume();
    this.#paused = undefined;
  }
}

function merge(entries: readonly Entry[]): MergedChange {
  const merged: MergedChange = { events: [], checkpoints: [], progressed: false };
  for (const { change } of entries) {
    if (change.events) merged.events.push(...change.events);
    if (change.checkpoints) merged.checkpoints.push(...change.checkpoints);
    merged.schedule = change.schedule ?? merged.schedule;
    merged.progressed ||= change.progressed === true;
  }
  return merged;
}
