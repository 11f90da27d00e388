import { LonghaulError, ProtocolError } from "../protocol/errors.ts";
import { isTerminal } from "../protocol/states.ts";
import type { Schedule } from "../store/commit.ts";
import type { NewTask, TaskRow } from "../store/rows.ts";
import { type Checkpoint, readCheckpoints } from "./checkpoints.ts";
import type { Write } from "./committer.ts";
import type { Core } from "./core.ts";
import { Stopwatch } from "./stopwatch.ts";
import { about } from "./tracing.ts";
import { type Change, WriteBuffer } from "./write-buffer.ts";

/** The run that a lease is held for. */
export interface Tenant {
  /** A commit of its own, or an answer from outside, is durable. Called in log order. */
  committed(checkpoints: readonly Checkpoint[]): void;
  /** The task was ended from outside or taken over, or the node is stopping. */
  evicted(reason: LonghaulError): void;
}

/** The node that holds a lease. */
export interface Landlord {
  readonly hold: Schedule & { kind: "hold" };
  progressed(lease: Lease): void;
  vacated(lease: Lease, dueAt?: number): void;
  /** Resolves once the node has room for a lease that was given up. */
  readmit(lease: Lease): Promise<void>;
}

export type LeasedTask = NewTask &
  Pick<TaskRow, "state" | "question" | "version" | "epoch" | "crashes" | "lifetime">;

const NOBODY: Tenant = { committed: () => {}, evicted: () => {} };

const RETRY_DELAY_MS: number = 200;

/**
 * The right to run one task, and that run's way to the log. It has one commit in flight at a
 * time, conditional on the version it last saw, so a holder that was replaced can write nothing.
 */
export class Lease {
  /** As of the last commit. */
  readonly task: LeasedTask;
  readonly #core: Core;
  readonly #landlord: Landlord;
  readonly #buffer: WriteBuffer = new WriteBuffer();
  #tenant: Tenant | undefined;
  #phase: "held" | "released" | "over" = "held";
  #isStale: boolean = false;
  #isDraining: boolean = false;
  #resuming: Promise<void> | undefined;
  /** Runs from the last request that the store granted the lease for. */
  #sinceGrant: Stopwatch;
  #isHandedBack: boolean = false;

  constructor(core: Core, landlord: Landlord, task: LeasedTask, asked: Stopwatch) {
    this.#core = core;
    this.#landlord = landlord;
    this.task = task;
    this.#sinceGrant = asked;
  }

  get isHeld(): boolean {
    return this.#phase === "held";
  }

  /** The run has written something that the store has yet to take. */
  get isSaving(): boolean {
    return !this.#buffer.isEmpty;
  }

  /** For this long, no other node can claim the task. */
  get remaining(): number {
    return this.#landlord.hold.leaseMs - this.#sinceGrant.elapsed;
  }

  /** Calls the tenant from now on. If the lease has gone already, it is told so. */
  let(tenant: Tenant): void {
    this.#tenant = tenant;
    if (this.#phase === "over") tenant.evicted(stopped("LEASE_LOST", "The task has moved on"));
    else this.#drain();
  }

  /** True once durable; false if it was tentative and withdrawn. Never settles if the lease is lost. */
  write(change: Change): Promise<boolean> {
    if (!this.isHeld) return new Promise(() => {});
    const written = this.#buffer.add(change);
    this.#drain();
    this.#core.committer.hurry();
    return written;
  }

  /** Adds to the next commit without waiting for it. A promise is returned if the writer should pause. */
  append(change: Change): Promise<void> | undefined {
    if (!this.isHeld) return undefined;
    const pause = this.#buffer.append(change);
    this.#drain();
    if (pause) this.#core.committer.hurry();
    return pause;
  }

  /** The store has given or renewed the lease, in answer to a request made when `asked` began. */
  granted(asked: Stopwatch): void {
    if (asked.elapsed < this.#sinceGrant.elapsed) this.#sinceGrant = asked;
  }

  /**
   * Takes back a lease that was released, or that may have run out while the node was frozen or
   * cut off: fencing refuses a stale holder's writes, but only this keeps it from starting a step
   * that another node has finished. Never settles if the task has moved on. Undefined if there is
   * nothing to take back.
   */
  resume(): Promise<void> | undefined {
    const isInDoubt = this.isHeld && !this.#isHandedBack && this.remaining < 0;
    if (isInDoubt || this.#phase === "released") this.#resuming ??= this.#retake();
    return this.#resuming;
  }

  /** Someone else may have changed the task. */
  notice(): void {
    this.#isStale = true;
    this.#drain();
  }

  /** Stops the run, commits what it has finished, and leaves the task for another node. */
  handBack(): void {
    // Or a stray call from the run could take the lease again, in the commit that gives it up.
    this.#isHandedBack = true;
    this.#evict(stopped("SHUTDOWN", "The server is shutting down"));
    this.write({ schedule: { kind: "release", dueAt: this.#core.clock.now() } });
  }

  /** Stops without writing. If the lease is still ours, it runs out. */
  abandon(reason: LonghaulError): void {
    if (!this.isHeld) return;
    this.#vacate("over");
    this.#evict(reason);
  }

  async #retake(): Promise<void> {
    if (this.#phase === "released") await this.#landlord.readmit(this);
    this.#phase = "held";

    const asked = new Stopwatch(this.#core.clock);
    await this.write({ schedule: this.#landlord.hold });
    this.granted(asked);
    this.#resuming = undefined;
  }

  async #drain(): Promise<void> {
    if (this.#isDraining) return;
    this.#isDraining = true;

    // Until there is a tenant, an answer must stay unread: it would have nobody to go to.
    while (this.isHeld && (this.#isStale ? this.#tenant : !this.#buffer.isEmpty)) {
      try {
        await (this.#isStale ? this.#refresh() : this.#flush());
      } catch (error) {
        await this.#recover(error);
      }
    }
    this.#isDraining = false;
  }

  async #flush(): Promise<void> {
    const build = (): Write => ({ ifVersion: this.task.version, ...this.#buffer.send() });
    const outcome = await this.#core.committer.commit(this.task, build, !this.#buffer.isUrgent);

    if (outcome.kind === "applied") this.#confirm();
    else this.#isStale = true;
  }

  /** The commit that was last sent is durable. */
  #confirm(): void {
    const { events, checkpoints, progressed, schedule } = this.#buffer.confirm();
    const status = events.findLast((event) => event.status)?.status;
    this.task.version++;
    if (schedule?.kind === "hold") this.task.epoch++;
    if (status) {
      this.task.state = status.state;
      this.task.question = status.question;
    }

    if (progressed) this.#landlord.progressed(this);
    if (isTerminal(this.task.state)) this.#vacate("over");
    else if (schedule?.kind === "release") this.#vacate("released", schedule.dueAt);
    this.#tenant?.committed(checkpoints);
    // A Map's outgrown tables keep their entries until a full collection, this lease among them.
    if (this.#phase === "over") this.#tenant = NOBODY;
  }

  /** Learns what has happened to the task since the version that this lease last saw. */
  async #refresh(): Promise<void> {
    this.#isStale = false;
    const { task } = this;
    const row = await this.#core.store.tasks.get(task.id);

    // A commit whose answer was lost did go through, and nobody has been told of its events.
    // No other holder can have written this version: its claim would have taken the number.
    if (row?.written === task.version + 1) {
      this.#confirm();
      this.#core.feeds.catchUp(task.id);
    }
    if (!this.isHeld || row?.version === task.version) return;

    if (!row || isTerminal(row.state)) {
      this.abandon(stopped("TASK_ENDED", `The task has ended as ${row?.state ?? "deleted"}`));
    } else if (row.epoch !== task.epoch || row.holder !== this.#landlord.hold.holder) {
      this.abandon(stopped("LEASE_LOST", "Another node has taken the task over"));
    } else {
      const answers = await readCheckpoints(this.#core, task.id, task.version, row.version);
      Object.assign(task, { version: row.version, state: row.state, question: row.question });
      this.#buffer.rebase();
      this.#tenant?.committed(answers);
    }
  }

  async #recover(error: unknown): Promise<void> {
    const { feeds, log, clock } = this.#core;
    const taskId = this.task.id;
    const isPassing = error instanceof ProtocolError && error.retryable;

    const code = isPassing ? "UNAVAILABLE" : "INTERNAL";
    feeds.fail(
      taskId,
      new ProtocolError(code, "The task's progress could not be saved", { taskId }),
    );

    if (isPassing) {
      // What the run has finished is kept in the buffer until the store is back.
      this.#isStale = true;
      await new Promise<void>((resolve) => clock.after(RETRY_DELAY_MS, resolve));
    } else {
      log.error({ ...about(this.task), err: error }, "stopped a task that could not be saved");
      this.abandon(stopped("STORE_FAILED", "The task's progress could not be saved"));
    }
  }

  #vacate(phase: "released" | "over", dueAt?: number): void {
    if (!this.isHeld) return;
    this.#phase = phase;
    this.#buffer.clear();
    this.#landlord.vacated(this, dueAt);
  }

  #evict(reason: LonghaulError): void {
    this.#tenant?.evicted(reason);
    this.#tenant = NOBODY;
  }
}

/** The reason that a run's abort signals carry. */
export function stopped(code: string, message: string): LonghaulError {
  return Object.assign(new LonghaulError(code, message), { name: "AbortError" });
}
