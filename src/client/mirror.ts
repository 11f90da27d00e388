import { GAP_KEY, generationOf } from "../protocol/extensions.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type {
  Artifact,
  Metadata,
  StreamResponse,
  Task,
  TaskEvent,
  TaskStatus,
} from "../protocol/types.ts";
import { tooLarge } from "./errors.ts";
import { Fold } from "./fold.ts";
import { isSameStatus, isWithheld, missedEvents } from "./reconcile.ts";
import { weightOf } from "./weight.ts";

/** Roughly what an event, or a part, costs to hold beside its content. */
const OVERHEAD_BYTES: number = 32;

export interface MirrorOptions {
  /** The agent has the replay extension. Anyone else's `generation` may mean anything. */
  replays: boolean;
  maxTaskBytes: number;
  /** Where an earlier mirror had got to. */
  seen?: Task;
  cursor?: number;
}

/**
 * A copy of a remote task. It takes in events and snapshots from any mix of streams and polls,
 * and gives back what is new in each, as one stream with nothing said twice. It does no I/O.
 */
export class Mirror {
  readonly #fold: Fold = new Fold();
  readonly #options: MirrorOptions;
  readonly #sizes: Map<string, number> = new Map();
  #size: number = 0;
  #id: string | undefined;
  #cursor: number | undefined;
  #answeredAt: number | undefined;

  constructor(options: MirrorOptions) {
    this.#options = options;
    if (!options.seen) return;
    this.#takeSnapshot(options.seen);
    this.#cursor = options.replays ? options.cursor : undefined;
  }

  get id(): string | undefined {
    return this.#id;
  }

  /** The generation to resume after. */
  get cursor(): number | undefined {
    return this.#cursor;
  }

  get status(): TaskStatus {
    return this.#fold.status;
  }

  /** When the question in the status was answered, if the agent has yet to show that it was. */
  get answeredAt(): number | undefined {
    return this.#answeredAt;
  }

  task(): Task | undefined {
    return this.#id === undefined ? undefined : this.#fold.task();
  }

  markAnswered(): void {
    if (isInterrupted(this.status.state)) this.#answeredAt = performance.now();
  }

  take(event: StreamResponse): StreamResponse[] {
    if (isTerminal(this.status.state)) return [];
    if ("task" in event) return this.#takeSnapshot(event.task);
    if ("message" in event) {
      this.#weigh(event);
      this.#answeredAt = undefined;
      return [event];
    }

    const update = bodyOf(event) as { taskId: string; contextId: string; metadata?: Metadata };
    if (this.#id === undefined) {
      // Some agents begin with an update, and never send the task itself.
      const { taskId: id, contextId } = update;
      const task: Task = { id, contextId, status: { state: "TASK_STATE_SUBMITTED" } };
      return [...this.#takeSnapshot(task), ...this.take(event)];
    }

    const generation = this.#options.replays ? generationOf(update) : undefined;
    if (
      generation === undefined ? this.#repeatsQuestion(event) : generation <= (this.#cursor ?? 0)
    ) {
      return [];
    }
    this.#weigh(event);
    this.#fold.apply(event);
    this.#cursor = generation;
    if ("statusUpdate" in event) this.#answeredAt = undefined;
    return [event];
  }

  #takeSnapshot(snapshot: Task): TaskEvent[] {
    const seen = this.task();
    const events = missedEvents(seen, snapshot);
    for (const event of events) this.#weigh(event);

    // A2A cannot delete an artifact, so one that a snapshot leaves out is still there.
    const kept = seen?.artifacts?.filter((each) => !isWithheld(each, snapshot)) ?? [];
    const { [GAP_KEY]: _, ...metadata } = snapshot.metadata ?? {};
    const artifacts = [...kept, ...(snapshot.artifacts ?? [])];
    this.#fold.apply({
      task: { ...snapshot, artifacts, metadata: snapshot.metadata && metadata },
    });

    this.#id = snapshot.id;
    this.#cursor = this.#options.replays ? generationOf(snapshot) : undefined;
    if (events.some((event) => "statusUpdate" in event)) this.#answeredAt = undefined;

    // Only one who has read all of them has reached the snapshot's generation.
    const last = this.#cursor === undefined ? undefined : events.at(-1);
    if (last) bodyOf(last).metadata = { ...bodyOf(last).metadata, generation: this.#cursor };
    return events;
  }

  /** A subscriber may be told of a question both in its snapshot and in an event. */
  #repeatsQuestion(event: TaskEvent): boolean {
    if (!("statusUpdate" in event) || this.#answeredAt !== undefined) return false;
    return isInterrupted(this.status.state) && isSameStatus(this.status, event.statusUpdate.status);
  }

  /** Everything counts but content that was replaced, so a stream without end meets the limit. */
  #weigh(event: StreamResponse): void {
    if ("artifactUpdate" in event) {
      const { artifact, append } = event.artifactUpdate;
      const before = this.#sizes.get(artifact.artifactId) ?? 0;
      const size = sizeOf(artifact) + (append ? before : 0);
      this.#sizes.set(artifact.artifactId, size);
      this.#size += size - before + OVERHEAD_BYTES;
    } else {
      this.#size += weightOf(JSON.stringify(event));
    }

    const { maxTaskBytes } = this.#options;
    if (this.#size > maxTaskBytes)
      throw tooLarge("The task's output", maxTaskBytes, "maxTaskBytes");
  }
}

export function bodyOf(event: TaskEvent): { metadata?: Metadata } {
  if ("artifactUpdate" in event) return event.artifactUpdate;
  return "task" in event ? event.task : event.statusUpdate;
}

export function sizeOf({
  parts,
  artifactId,
  name,
  description,
  metadata,
  extensions,
}: Artifact): number {
  let size = artifactId.length + (name?.length ?? 0);
  if (description || metadata || extensions) {
    size += weightOf(JSON.stringify([description, metadata, extensions]));
  }
  for (const part of parts) {
    const content = part.metadata ? undefined : (part.text ?? part.raw);
    size += (content?.length ?? weightOf(JSON.stringify(part))) + OVERHEAD_BYTES;
    size += (part.filename?.length ?? 0) + (part.mediaType?.length ?? 0);
  }
  return size;
}
