import type { Part, Task, TaskStatus } from "../protocol/types.ts";
import type { Usage } from "../protocol/usage.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import { type DraftEvent, statusEvent } from "../tasks/events.ts";
import type { Lease } from "../tasks/lease.ts";
import type { Change } from "../tasks/write-buffer.ts";
import {
  type Answer,
  type Intent,
  note,
  REMOTE_KEY,
  type RemoteInfo,
  type Report,
  type Sealed,
  type Stop,
} from "./hop.ts";
import { Told } from "./told.ts";

/** How far a hop has got. Each change is committed before it is acted on. */
export interface Progress {
  kind: "progress";
  /** `sending`: the agent may have the message. */
  phase: "unsent" | "sending" | "accepted";
  /** The agent's card said that a send can be repeated. */
  deduplicates?: boolean;
  /** Failures in a row. */
  setbacks: number;
  /** When the hop times out. A wait for a person moves it on. */
  endsAt: number;
  /** Its timeout has been started again since the child last asked anything. */
  wasLate?: boolean;
  /** The agent would not take a contextId of ours. */
  hasRefusedContext?: boolean;
  remote?: Pick<Task, "id" | "contextId">;
  /** Of a bare Message. */
  contextId?: string;
  usage?: Usage;

  /** How many reports have been made, and the last of them, which may not have been delivered. */
  reports: number;
  owed?: Report;
  /** The pause that the parent is asking about. */
  pause?: { report: number; signature: string; since: number; isAnswered?: boolean };
  /** The last pause that was answered, which some agents go on showing. */
  answered?: string;
  stop?: Stop & { since: number };
  /** The parent has been told how the hop ended. */
  ending?: Pick<Report & { kind: "ended" }, "verdict" | "reason">;
  /** All that is left is to end the mirror with this status. */
  closing?: { status: TaskStatus; isCertain: boolean };
}

/** A file that has been copied from the child. */
export interface Copy {
  kind: "copy";
  /** A digest of how the child named it, since a link may hold a secret. */
  link: string;
  reference: string;
  sha256: string;
}

type Entry = Intent | Progress | Answer | Stop | Copy;

/** A mirror's checkpoints, read as the state of its hop. */
export class Journal {
  readonly intent: Intent;
  progress: Progress;
  /** The latest instructions from the parent. */
  answer: Answer | undefined;
  stop: Stop | undefined;
  /** The answers so far that are kept in the parent's vault. */
  readonly sealed: Sealed[] = [];
  /** What the child has asked, by the number of the report. */
  readonly prompts: Map<number, Part[]> = new Map();
  /** The latest for each link. */
  readonly copies: Map<string, Copy> = new Map();
  readonly told: Told = new Told();
  /** An instruction has come since this was last cleared. */
  hasNews: boolean = false;
  readonly #lease: Lease;
  #saved: string;

  constructor(lease: Lease, checkpoints: readonly Checkpoint[], now: number) {
    const entries = entriesOf(checkpoints);
    this.#lease = lease;
    this.intent = entries[0] as Intent;
    const { follows, contextId = "" } = this.intent;
    this.progress = entries.findLast((entry) => entry.kind === "progress") ?? {
      kind: "progress",
      phase: follows ? "accepted" : "unsent",
      remote: follows ? { id: follows, contextId } : undefined,
      setbacks: 0,
      endsAt: now + this.intent.timeout,
      reports: 0,
    };
    this.#saved = JSON.stringify(this.progress);
    this.take(checkpoints);
  }

  get info(): RemoteInfo {
    const { label: agent, operation } = this.intent;
    const { remote, ending, stop, closing } = this.progress;
    const cancel = stop && {
      by: stop.by,
      reason: stop.reason,
      isConfirmed: closing?.isCertain ?? false,
    };
    return {
      agent,
      operation,
      taskId: remote?.id,
      contextId: remote?.contextId ?? this.progress.contextId,
      verdict: ending?.verdict,
      cancel,
    };
  }

  /** Says whether there was an instruction among them. */
  take(checkpoints: readonly Checkpoint[]): boolean {
    const entries = entriesOf(checkpoints);
    for (const entry of entries) {
      if (entry.kind === "copy") this.copies.set(entry.link, entry);
      else if (entry.kind === "progress" && entry.owed?.kind === "paused")
        this.prompts.set(entry.reports, entry.owed.prompt);
    }

    const instructions = entries.filter(
      (entry) => entry.kind === "answer" || entry.kind === "stop",
    );
    for (const instruction of instructions) {
      if (instruction.kind === "stop") {
        this.stop ??= instruction;
        continue;
      }
      this.answer = instruction;
      if ("secret" in instruction.content) this.sealed.push(instruction.content);
      else this.told.add(instruction.content.message);
    }
    this.hasNews ||= instructions.length > 0;
    return instructions.length > 0;
  }

  /** `events` is called with the change in place. */
  async record(change: Partial<Progress>, events?: () => DraftEvent[]): Promise<void> {
    this.progress = { ...this.progress, ...change };
    this.#saved = JSON.stringify(this.progress);
    await this.#lease.write({
      events: events?.(),
      checkpoints: [note({ ...this.progress })],
      progressed: true,
    });
  }

  /** Not waited for: if it is lost, the file is only stored again. */
  copied(copy: Copy): void {
    void this.#lease.append({ checkpoints: [note(copy)] });
  }

  stopping(stop: Stop, now: number): Promise<void> {
    return this.record({ stop: { ...stop, since: now }, pause: undefined, setbacks: 0 }, () => [
      statusEvent(this.#lease.task, "TASK_STATE_WORKING", now, {
        metadata: { [REMOTE_KEY]: this.info },
      }),
    ]);
  }

  /** What has changed in memory only, if anything: a day of looking at a pause must write nothing. */
  unsaved(): Change {
    return JSON.stringify(this.progress) === this.#saved
      ? {}
      : { checkpoints: [note({ ...this.progress })] };
  }
}

function entriesOf(checkpoints: readonly Checkpoint[]): Entry[] {
  return checkpoints.flatMap((checkpoint) =>
    checkpoint.kind === "note" ? [checkpoint.note as Entry] : [],
  );
}
