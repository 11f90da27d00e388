import { ProtocolError } from "../protocol/errors.ts";
import { usageOf } from "../protocol/usage.ts";
import type { Commit, Outcome, ReplyCommit, TaskCommit, WebhookCommit } from "../store/commit.ts";
import type { Checkpoint } from "./checkpoints.ts";
import type { Environment } from "./core.ts";
import { type DraftEvent, numbered, parseEvent, type TaskRef } from "./events.ts";
import type { Feeds } from "./feeds.ts";
import { about, traceStatus } from "./tracing.ts";

/** A commit before its payloads are laid out for the store. */
export interface Write
  extends Omit<TaskCommit, "taskId" | "events" | "status" | "cost" | "checkpoints"> {
  events: readonly DraftEvent[];
  checkpoints?: readonly Checkpoint[];
}

/** Called on the write path, so it must be quick, and must not throw. */
export interface CommitObserver {
  applied(task: TaskRef, write: Write): void;
  batched(milliseconds: number, hasFailed: boolean): void;
}

interface Waiting {
  /** One commit of each key is in flight at a time. */
  key: string;
  build(): Commit;
  settle(outcome: Outcome): void;
  fail(error: unknown): void;
}

interface Batch {
  writers: Waiting[];
  commits: Commit[];
}

/** How long chunks wait for company. */
const CHUNK_DELAY_MS: number = 2;
/** The store has the next batch at hand while the node announces the last. */
const MAX_FLIGHTS: number = 4;
const MIN_SHARE: number = 16;
const MAX_BATCH_COMMITS: number = 1000;
const MAX_BATCH_BYTES: number = 16 * 1024 * 1024;
/** A child may report any number, and a sum of costs must not overflow. */
const MAX_COST: number = 1e15;

/**
 * The one write path. Commits from all tasks share a transaction and an fsync, and nobody is
 * told of an event until that transaction is durable.
 */
export class Committer {
  /** Called when a commit has made a webhook due. */
  onWebhooksDue: () => void = () => {};
  observer: CommitObserver | undefined;
  readonly #environment: Environment;
  readonly #feeds: Feeds;
  #waiting: Waiting[] = [];
  #timer: NodeJS.Timeout | undefined;
  #tick: NodeJS.Immediate | undefined;
  #isSendDue: boolean = false;
  #earlySends: number = 0;
  readonly #flights: Set<Promise<void>> = new Set();
  readonly #keysInFlight: Set<string> = new Set();

  constructor(environment: Environment, feeds: Feeds) {
    this.#environment = environment;
    this.#feeds = feeds;
  }

  /**
   * Commits on the next tick, or within a few milliseconds if `unhurried`. `build` is called as
   * the batch leaves, so that it can take along whatever has gathered by then.
   */
  commit(task: TaskRef, build: () => Write, unhurried: boolean = false): Promise<Outcome> {
    return new Promise((resolve, fail) => {
      let write: Write;
      this.#waiting.push({
        key: task.id,
        build: () => {
          write = build();
          return layOut(task.id, write);
        },
        settle: (outcome) => {
          if (outcome.kind === "applied") this.#announce(task, write, outcome.generation);
          if (outcome.kind === "applied" && outcome.wokeWebhooks) this.onWebhooksDue();
          resolve(outcome);
        },
        fail,
      });

      if (!unhurried) this.hurry();
      else this.#timer ??= setTimeout(() => this.hurry(), CHUNK_DELAY_MS);
    });
  }

  commitReply(commit: ReplyCommit): Promise<Outcome> {
    return this.#commitPlain(commit.reply.id, commit);
  }

  commitWebhook(commit: WebhookCommit): Promise<Outcome> {
    return this.#commitPlain(commit.taskId, commit);
  }

  /** Sends what is waiting on the next tick, or sooner if it would fill a batch. */
  hurry(): void {
    this.#tick ??= setImmediate(() => {
      this.#tick = undefined;
      this.#earlySends = 0;
      this.#send();
    });

    // The store need not idle while the rest of a crowd is read. Only a few times in one turn of
    // the event loop, or a store that answers at once would keep it from ever turning.
    if (this.#isSendDue || this.#waiting.length < MIN_SHARE || this.#earlySends === MAX_FLIGHTS)
      return;
    this.#isSendDue = true;
    this.#earlySends++;
    queueMicrotask(() => {
      this.#isSendDue = false;
      this.#send();
    });
  }

  /** Resolves once nothing is waiting or in flight. */
  async drain(): Promise<void> {
    while (this.#waiting.length > 0 || this.#flights.size > 0) {
      this.#send();
      await Promise.all(this.#flights);
    }
  }

  #commitPlain(key: string, commit: Commit): Promise<Outcome> {
    return new Promise((settle, fail) => {
      this.#waiting.push({ key, build: () => commit, settle, fail });
      this.hurry();
    });
  }

  #send(): void {
    // A crowd is shared out. If all waited on one batch, the node would have nothing to do meanwhile.
    const share = Math.ceil(this.#waiting.length / MAX_FLIGHTS);
    const most = Math.min(Math.max(share, MIN_SHARE), MAX_BATCH_COMMITS);

    while (this.#flights.size < MAX_FLIGHTS) {
      clearTimeout(this.#timer);
      this.#timer = undefined;
      const batch = this.#take(most);
      if (batch.commits.length === 0) return;

      const flight: Promise<void> = this.#fly(batch).then(() => {
        for (const { key } of batch.writers) this.#keysInFlight.delete(key);
        this.#flights.delete(flight);
        if (this.#waiting.length > 0) this.hurry();
      });
      this.#flights.add(flight);
    }
  }

  #take(most: number): Batch {
    const batch: Batch = { writers: [], commits: [] };
    let bytes = 0;

    this.#waiting = this.#waiting.filter((waiting) => {
      const isFull = batch.commits.length >= most || bytes >= MAX_BATCH_BYTES;
      if (isFull || this.#keysInFlight.has(waiting.key)) return true;

      try {
        const commit = waiting.build();
        batch.commits.push(commit);
        batch.writers.push(waiting);
        this.#keysInFlight.add(waiting.key);
        bytes += sizeOf(commit);
      } catch (error) {
        waiting.fail(error);
      }
      return false;
    });
    return batch;
  }

  async #fly({ writers, commits }: Batch): Promise<void> {
    const startedAt = performance.now();
    let outcomes: Outcome[] | undefined;
    try {
      outcomes = await this.#environment.store.commit(commits);
      this.observer?.batched(performance.now() - startedAt, false);
      for (const [place, writer] of writers.entries()) writer.settle(outcomes[place] as Outcome);
    } catch (error) {
      this.observer?.batched(performance.now() - startedAt, true);
      const isOutage = error instanceof ProtocolError && error.retryable;
      if (outcomes || isOutage || writers.length === 1) {
        for (const writer of writers) writer.fail(error);
        // They may have been applied, and on SQLite no poll would find that out.
        if (isOutage && error.isOutcomeUnknown)
          for (const { key } of writers) this.#feeds.catchUp(key);
      } else {
        // One commit may be at fault, and must not take the others with it.
        for (const [place, writer] of writers.entries())
          await this.#fly({ writers: [writer], commits: commits.slice(place, place + 1) });
      }
    }
  }

  #announce(task: TaskRef, write: Write, generation: number): void {
    const { store, log } = this.#environment;
    const first = generation - write.events.length + 1;

    write.events.forEach(({ status, isProgress }, index) => {
      if (!status || isProgress) return;
      log.info(
        Object.assign(about(task), { state: status.state, generation: first + index }),
        "state",
      );
    });
    const last = write.events.findLast((event) => event.status);
    if (last) traceStatus(task, last);
    this.observer?.applied(task, write);

    if (write.events.length === 0) return;
    if (!write.create) store.hints?.announce(task.id);
    if (this.#feeds.isWatched(task.id)) {
      this.#feeds.publish(
        task.id,
        write.events.map((event, index) =>
          numbered(event.json, first + index, event.status?.state),
        ),
      );
    }
  }
}

function layOut(taskId: string, write: Write): TaskCommit {
  const { events, checkpoints } = write;
  // On the paths that every task takes, no field follows a spread: V8 makes that 15 times slower.
  return Object.assign({}, write, {
    taskId,
    events: events.map((event) => event.json),
    status: events.findLast((event) => event.status)?.status,
    cost: costOf(events),
    checkpoints: checkpoints?.length ? JSON.stringify(checkpoints) : undefined,
  });
}

/** The last total among the events. Only a status that mentions usage is parsed. */
function costOf(events: readonly DraftEvent[]): number | undefined {
  for (let index = events.length - 1; index >= 0; index--) {
    const draft = events[index] as DraftEvent;
    const event = draft.status && draft.json.includes('"usage":{') && parseEvent(draft);
    const usage = event && "statusUpdate" in event && usageOf(event.statusUpdate.metadata);
    if (usage && usage.cost !== undefined) return Math.min(usage.cost, MAX_COST);
  }
  return undefined;
}

function sizeOf(commit: Commit): number {
  if ("reply" in commit) return commit.reply.payload.length;
  if ("limit" in commit) return commit.webhook.sealed.length;
  return commit.events.reduce((size, json) => size + json.length, commit.checkpoints?.length ?? 0);
}
