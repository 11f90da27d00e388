import { LonghaulError } from "../protocol/errors.ts";
import { isTerminal } from "../protocol/states.ts";
import type { Message } from "../protocol/types.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import { type DraftEvent, parseEvent } from "../tasks/events.ts";
import type { Lease } from "../tasks/lease.ts";
import { exceeds, nameLimit } from "../tasks/limits.ts";
import type { Patience } from "../tasks/patience.ts";
import { openQuestion } from "../tasks/question.ts";
import type { Change } from "../tasks/write-buffer.ts";

/** An event on its way to the log. */
export interface Entry {
  event: DraftEvent;
  checkpoints?: Checkpoint[];
  /** It holds files that are too large for the log. */
  hasFiles?: boolean;
}

export interface ScribeOptions {
  patience: Patience;
  backlogBytes: number;
  /** An entry could not be written. Gives the ending to write in place of it and all that follow. */
  onFault(error: unknown): Entry;
}

/**
 * Writes an executor's events in order. `publish` cannot be made to wait, so the events wait here,
 * as text, and go to the lease as fast as it commits them. A question parks the task in the same
 * commit, and an event that follows a question takes the lease back.
 */
export class Scribe {
  readonly #core: Core;
  readonly #lease: Lease;
  readonly #options: ScribeOptions;
  #queue: Entry[] = [];
  #queuedBytes: number = 0;
  #isWriting: boolean = false;
  /** It has written an ending, or has no more right to write. */
  #isClosed: boolean = false;
  /** When the question that it last wrote runs out. */
  #parkedUntil: number | undefined;

  constructor(core: Core, lease: Lease, options: ScribeOptions) {
    this.#core = core;
    this.#lease = lease;
    this.#options = options;
  }

  /** The turn has neither been ended nor parked by what has gone to the lease. */
  get isMidTurn(): boolean {
    return !this.#isClosed && this.#parkedUntil === undefined;
  }

  /** Throws if too much is waiting already, unless the entry ends the task. */
  add(entry: Entry): void {
    if (this.#isClosed) return;
    const { backlogBytes } = this.#options;
    if (this.#queuedBytes > backlogBytes && !ends(entry)) {
      const problem = `More than ${backlogBytes} bytes of events were waiting to be stored`;
      throw new LonghaulError("EVENT_BACKLOG", `${problem} (backlogBytes)`, {
        hint: "Wait for a timer now and then while publishing, or raise the limit",
      });
    }

    this.#queue.push(entry);
    this.#queuedBytes += entry.event.json.length;
    if (!this.#isWriting) this.#writeAll();
  }

  /** Drops what is waiting. An ending, if one is given, goes to the lease at once. */
  close(ending?: Entry): void {
    this.#isClosed = true;
    this.#queue = [];
    if (ending) this.#lease.write({ events: [ending.event], checkpoints: ending.checkpoints });
  }

  /** It awaits only what it must, so events that are published together are committed together. */
  async #writeAll(): Promise<void> {
    this.#isWriting = true;
    while (this.#queue.length > 0) {
      const entries = this.#queue.reverse();
      this.#queue = [];

      for (let entry = entries.pop(); entry && !this.#isClosed; entry = entries.pop()) {
        this.#queuedBytes -= entry.event.json.length;
        try {
          if (entry.hasFiles) entry.event = await this.#withFilesStored(entry.event);
          this.#refuseLarge(entry.event);
        } catch (error) {
          if (!this.#isClosed) entry = this.#options.onFault(error);
        }

        const pause = this.#parkedUntil === undefined ? this.#write(entry) : this.#resume(entry);
        if (pause) await pause;
      }
    }
    this.#isWriting = false;
  }

  #write(entry: Entry, tentative: boolean = false): Promise<unknown> | undefined {
    if (this.#isClosed) return undefined;
    const { event, checkpoints } = entry;
    const change: Change = { events: [event], checkpoints, tentative };
    if (event.status) this.#parkedUntil = openQuestion(event.status)?.expiresAt;
    this.#isClosed = ends(entry);

    if (this.#parkedUntil !== undefined) {
      change.schedule = { kind: "release", dueAt: this.#parkedUntil };
      change.progressed = true;
    } else if (!this.#isClosed && !tentative) {
      return this.#lease.append(change);
    }
    return this.#lease.write(change);
  }

  /** An answer that comes first wins, and starts the next turn. */
  async #resume(entry: Entry): Promise<void> {
    await this.#lease.resume();
    if (this.#lease.task.question !== null && (await this.#write(entry, true))) return;

    this.close();
    this.#lease.write({ schedule: { kind: "release", dueAt: this.#core.clock.now() } });
  }

  /** From the JSON, since the executor may have changed its own objects by now. */
  async #withFilesStored(draft: DraftEvent): Promise<DraftEvent> {
    const event = parseEvent(draft);
    if ("task" in event) return draft;

    const holder =
      "artifactUpdate" in event
        ? event.artifactUpdate.artifact
        : (event.statusUpdate.status.message as Message);
    const { files } = this.#core;
    holder.parts = await files.absorb(this.#lease.task.id, holder.parts, this.#options.patience);
    return { ...draft, json: JSON.stringify(event) };
  }

  #refuseLarge({ json }: DraftEvent): void {
    const { limits } = this.#core;
    if (!exceeds(json, limits.eventBytes)) return;
    throw new LonghaulError("EVENT_TOO_LARGE", `It is over ${nameLimit(limits, "eventBytes")}`, {
      hint: "Publish large content in chunks, or as a file",
    });
  }
}

function ends({ event }: Entry): boolean {
  return event.status !== undefined && isTerminal(event.status.state);
}
