import { DISCARD_KEY, generationOf } from "../protocol/extensions.ts";
import { textOf } from "../protocol/message.ts";
import { isIncomplete } from "../protocol/reducer.ts";
import type { StreamResponse, Task, TaskEvent } from "../protocol/types.ts";
import { Fold } from "./fold.ts";
import { bodyOf, type Mirror, sizeOf } from "./mirror.ts";
import { missedEvents } from "./reconcile.ts";
import { artifactText, questionIn } from "./result.ts";
import type { SavedHandle } from "./saved.ts";
import type { Notice, Update, WarningUpdate } from "./updates.ts";

const MAX_UNREAD_BYTES: number = 4 * 1024 * 1024;
const ENTRY_BYTES: number = 256;

const WARNINGS: Readonly<Record<"unknown-target" | "after-last-chunk", string>> = {
  "unknown-target": "was appended to before it was begun",
  "after-last-chunk": "was appended to after its last chunk",
};

/**
 * What a mirror knows and its reader has yet to see. If the mirror runs far ahead, the single
 * events are dropped, and the reader is given their sum when it comes back.
 */
export class Backlog {
  readonly #mirror: Mirror;
  readonly #seen: Fold = new Fold();
  #hasSeenTask: boolean = false;
  #cursor: number | undefined;
  #entries: (StreamResponse | Notice)[] = [];
  #position: number = 0;
  #bytes: number = 0;
  #isBehind: boolean = false;
  #warning: WarningUpdate | undefined;

  constructor(mirror: Mirror) {
    this.#mirror = mirror;
    const task = mirror.task();
    if (task) this.#see({ task });
    this.#cursor = mirror.cursor;
  }

  get progress(): Pick<SavedHandle, "seen" | "cursor"> {
    return { seen: this.#seenTask(), cursor: this.#cursor };
  }

  get isEmpty(): boolean {
    return this.#entries.length === 0 && !this.#isBehind && !this.#warning;
  }

  add(entry: StreamResponse | Notice): void {
    if (this.#isBehind) return;
    this.#entries.push(entry);
    const isChunk = "artifactUpdate" in entry;
    this.#bytes += ENTRY_BYTES + (isChunk ? sizeOf(entry.artifactUpdate.artifact) : 0);
  }

  /** Call before the mirror takes in more. */
  trim(): void {
    if (this.#bytes <= MAX_UNREAD_BYTES) return;
    this.#restart([]);
    this.#isBehind = true;
  }

  next(): Update | undefined {
    const warning = this.#warning;
    this.#warning = undefined;
    if (warning) return warning;

    if (this.#isBehind) this.#restart(missedEvents(this.#seenTask(), this.#mirror.task() as Task));
    const entry = this.#entries[this.#position++];
    if (this.#position >= this.#entries.length) this.#restart([]);

    if (!entry || "type" in entry) return entry;
    if (!("message" in entry)) return this.#see(entry);
    const { message } = entry;
    return { type: "message", message, text: textOf(message.parts), event: entry };
  }

  #see(event: TaskEvent): Update {
    const body = bodyOf(event);
    const unfinished = body.metadata?.[DISCARD_KEY] ? this.#seenTask()?.artifacts : undefined;
    const remark = this.#seen.apply(event);
    this.#hasSeenTask = true;
    this.#cursor = this.#mirror.cursor === undefined ? undefined : generationOf(body);

    if ("artifactUpdate" in event) {
      const { artifact } = event.artifactUpdate;
      if (remark && remark !== "replaced") {
        const text = `The artifact "${artifact.artifactId}" ${WARNINGS[remark]}`;
        this.#warning = { type: "warning", code: remark, text };
      }
      const replaced = remark === "replaced";
      return { type: "artifact", artifact, text: artifactText(artifact), replaced, event };
    }

    const { status } = this.#seen;
    const text = textOf(status.message?.parts ?? []);
    const withdrawn = unfinished?.filter(isIncomplete).map((each) => each.artifactId) ?? [];
    return { type: "status", status, text, question: questionIn(status), withdrawn, event };
  }

  #seenTask(): Task | undefined {
    return this.#hasSeenTask ? this.#seen.task() : undefined;
  }

  #restart(entries: StreamResponse[]): void {
    this.#entries = entries;
    this.#position = this.#bytes = 0;
    this.#isBehind = false;
  }
}
