import { missedEvents } from "../client/reconcile.ts";
import { isIncomplete } from "../protocol/reducer.ts";
import type { Artifact, Task, TaskArtifactUpdateEvent } from "../protocol/types.ts";
import type { DraftEvent, TaskRef } from "../tasks/events.ts";
import type { Lease } from "../tasks/lease.ts";
import { readSnapshot } from "../tasks/reading.ts";
import type { Family } from "./family.ts";

const MAX_UNSENT_BYTES: number = 256 * 1024;

/** Where a child's artifacts and progress are written: its mirror, or at a gateway the parent itself. */
export class Outlet {
  readonly task: TaskRef;
  readonly #family: Family;
  readonly #lease: Lease;
  #held: Map<string, Artifact> = new Map();
  #sending: Promise<unknown>[] = [];
  #unsentBytes: number = 0;

  constructor(family: Family, lease: Lease, passesThrough: boolean) {
    this.task = passesThrough
      ? { ...lease.task, id: lease.task.parentId as string, parentId: null, question: null }
      : lease.task;
    this.#family = family;
    this.#lease = lease;
  }

  get #isMirror(): boolean {
    return this.task === this.#lease.task;
  }

  /** Call on attaching to the child again, which begins with all that it has made so far. */
  async recall(): Promise<void> {
    const { core } = this.#family;
    await this.flush().catch(() => {});
    if (this.#isMirror) await this.#lease.write({});

    const row = await core.store.tasks.get(this.task.id);
    const artifacts = row && (await readSnapshot(core, row)).task.artifacts;
    this.#held = new Map(artifacts?.map((artifact) => [artifact.artifactId, artifact]));
  }

  /** The ids of the artifacts that were recalled, and that the child has not shown since. */
  get recalled(): Iterable<string> {
    return this.#held.keys();
  }

  /** An unfinished artifact was recalled, and the child has not shown it since. */
  get hasStrayDraft(): boolean {
    return [...this.#held.values()].some(isIncomplete);
  }

  /** What an update adds to what was recalled: all of it, a part of it, or nothing. */
  news(update: TaskArtifactUpdateEvent): TaskArtifactUpdateEvent | undefined {
    const held = this.#held.get(update.artifact.artifactId);
    this.#held.delete(update.artifact.artifactId);
    if (!held || update.append) return update;

    const holding = (artifact: Artifact): Task => ({
      id: "",
      contextId: "",
      status: { state: "TASK_STATE_WORKING" },
      artifacts: [artifact],
    });
    const [change] = missedEvents(holding(held), holding(update.artifact));
    return change && "artifactUpdate" in change ? change.artifactUpdate : undefined;
  }

  async write(event: DraftEvent): Promise<void> {
    if (this.#isMirror) return this.#lease.append({ events: [event] });

    // The parent's log does not fence us, so our own lease has to.
    await this.#lease.resume();
    const sent = this.#family.signals.publish(this.task, event);
    sent.catch(() => {});
    if (sent !== this.#sending.at(-1)) this.#sending.push(sent);
    this.#unsentBytes += event.json.length;
    if (this.#unsentBytes > MAX_UNSENT_BYTES) await this.flush();
  }

  /** Throws if anything may have been lost, which attaching again then makes good. */
  async flush(): Promise<void> {
    const sending = this.#sending;
    [this.#sending, this.#unsentBytes] = [[], 0];
    this.#family.core.committer.hurry();
    await Promise.allSettled(sending);
    await Promise.all(sending);
  }
}
