import { randomUUID } from "node:crypto";
import type { Schedule } from "../store/commit.ts";
import type { Claim, Queue } from "../store/leases.ts";
import type { NewTask } from "../store/rows.ts";
import { accountOf } from "./account.ts";
import { Capacity } from "./capacity.ts";
import type { Cancel } from "./clock.ts";
import type { Core } from "./core.ts";
import { endEvent, statusEvent } from "./events.ts";
import type { Handler, Past } from "./handler.ts";
import { type Landlord, Lease, type LeasedTask, stopped } from "./lease.ts";
import { type Patience, patiently } from "./patience.ts";
import { MAX_CRASHES, Probation, UNSUSPECTED } from "./probation.ts";
import { readPast } from "./reading.ts";
import type { Round } from "./round.ts";
import type { Job } from "./scheduler.ts";
import { Stopwatch } from "./stopwatch.ts";
import { about } from "./tracing.ts";

const POLL_MS: number = 250;
const CLAIM_SIZE: number = 100;
/** How long a shutdown waits for the store before it leaves its leases to run out. */
const HAND_BACK_MS: number = 5000;

/** Runs this node's share of the tasks: claims those that are due, and keeps their leases alive. */
export class Worker implements Landlord {
  readonly hold: Schedule & { kind: "hold" };
  readonly #core: Core;
  readonly #handlers: Handler[];
  readonly #capacity: Capacity;
  readonly #probation: Probation;
  readonly #leases: Map<string, Lease> = new Map();
  /** Handlers with tasks waiting in the store, which a new task must not overtake. */
  readonly #backlogged: Set<Handler> = new Set();
  #claiming: Job | undefined;
  #sinceRenewal: Stopwatch | undefined;
  #sincePoll: Stopwatch | undefined;
  /** Set while other nodes are being given time to renew. Calling it stops the count. */
  #grace: Cancel | undefined;
  #isStopping: boolean = false;

  constructor(core: Core, handlers: readonly Handler[], leaseMs: number) {
    this.hold = { kind: "hold", holder: randomUUID(), leaseMs };
    this.#core = core;
    this.#handlers = [...handlers];
    this.#capacity = new Capacity(core.limits.runningTasks);
    this.#probation = new Probation(core.clock);
  }

  start(): void {
    const { scheduler } = this.#core;
    scheduler.every("renew leases", this.hold.leaseMs / 4, () => this.#renew());
    this.#claiming = scheduler.every("claim tasks", POLL_MS, () => this.#claimDue());
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    this.#grace?.();
    await Promise.all(this.#handlers.map((handler) => this.#handBack(handler)));

    const cancel = this.#core.clock.after(HAND_BACK_MS, () => {
      const reason = stopped("SHUTDOWN", "The server is shutting down");
      for (const lease of this.#leases.values()) lease.abandon(reason);
    });
    await this.#capacity.emptied();
    cancel();
  }

  add(handler: Handler): void {
    this.#handlers.push(handler);
  }

  handlerOf({ agent, revision }: Queue): Handler | undefined {
    return this.#handlers.find((each) => each.agent === agent && each.revision === revision);
  }

  leaseOf(taskId: string): Lease | undefined {
    return this.#leases.get(taskId);
  }

  runningTasks(): string[] {
    return [...this.#leases.keys()];
  }

  /** Takes a slot for a task that is about to be created. Follow with `run` or `unreserve`. */
  reserve(handler: Handler, account: string): boolean {
    if (this.#isStopping || this.#backlogged.has(handler)) return false;
    return this.#capacity.take(handler, 1, account) > 0;
  }

  unreserve(handler: Handler, account: string): void {
    this.#capacity.give(handler, 1, account);
    if (this.#backlogged.size > 0) this.wake();
  }

  /** A task of this handler now waits in the store. */
  enqueued(handler: Handler): void {
    this.#backlogged.add(handler);
    this.wake();
  }

  wake(delay?: number): void {
    this.#claiming?.wake(delay);
  }

  /** Runs a task that this node has just created, and has reserved a slot for. */
  run(handler: Handler, created: NewTask & Partial<LeasedTask>, past: Past): void {
    const state = "TASK_STATE_WORKING";
    const task: LeasedTask = {
      state,
      question: null,
      version: 1,
      epoch: 1,
      crashes: 0,
      lifetime: 0,
      ...created,
    };
    const asked = new Stopwatch(this.#core.clock, task.createdAt);
    this.#run(handler, new Lease(this.#core, this, task, asked), past);
  }

  progressed(lease: Lease): void {
    if (this.#probation.dismiss(lease)) this.wake();
  }

  vacated(lease: Lease, dueAt?: number): void {
    this.#leases.delete(lease.task.id);
    this.progressed(lease);
    this.unreserve(this.handlerOf(lease.task) as Handler, accountOf(lease.task));
    if (dueAt !== undefined) this.wake(dueAt - this.#core.clock.now());
  }

  async readmit(lease: Lease): Promise<void> {
    const handler = this.handlerOf(lease.task) as Handler;
    await this.#capacity.takeWhenFree(handler, accountOf(lease.task));
    if (!this.#isStopping && !this.#leases.has(lease.task.id)) return this.#register(lease);

    this.unreserve(handler, accountOf(lease.task));
    await new Promise(() => {});
  }

  async #handBack(handler: Handler): Promise<void> {
    if (handler.drain) await handler.drain();
    for (const lease of this.#leases.values()) {
      if (this.handlerOf(lease.task) === handler) lease.handBack();
    }
  }

  async #run(handler: Handler, lease: Lease, known?: Past): Promise<void> {
    const { clock, log } = this.#core;
    const { task } = lease;
    this.#register(lease);

    if (task.crashes >= MAX_CRASHES) {
      const reason = `The task crashed its process ${MAX_CRASHES} times without making progress`;
      const failed = endEvent(task, clock.now(), { state: "TASK_STATE_FAILED", reason });
      lease.let({ committed: () => {}, evicted: () => {} });
      lease.write({ events: [failed] });
      return;
    }

    const patience: Patience = {
      clock,
      stopped: () => (lease.isHeld ? undefined : stopped("LEASE_LOST", "The task has moved on")),
    };
    try {
      this.#probation.watch(lease);
      const past = known ?? (await patiently(() => readPast(this.#core, task), patience));
      if (this.#isStopping) return lease.handBack();
      if (task.state === "TASK_STATE_SUBMITTED") {
        lease.write({ events: [statusEvent(task, "TASK_STATE_WORKING", clock.now())] });
      }
      if (lease.isHeld) handler.run(lease, past);
    } catch (error) {
      if (!lease.isHeld) return;
      log.error({ ...about(task), err: error }, "could not resume a task");
      lease.abandon(stopped("STORE_FAILED", "The task could not be read"));
    }
  }

  #register(lease: Lease): void {
    this.#leases.get(lease.task.id)?.abandon(stopped("LEASE_LOST", "The lease ran out"));
    this.#leases.set(lease.task.id, lease);
  }

  async #renew(): Promise<void> {
    const { store, clock } = this.#core;
    const asked = new Stopwatch(clock);
    const { holder, leaseMs } = this.hold;
    const held = new Map(this.#leases);
    const renewed =
      held.size > 0 ? await store.leases.renew(holder, [...held.keys()], leaseMs) : [];
    for (const taskId of renewed) held.get(taskId)?.granted(asked);
    this.#sinceRenewal = asked;
  }

  async #claimDue(): Promise<number | undefined> {
    const { store } = this.#core;
    let next = Infinity;

    // After a pause of its own, the node would otherwise find its running tasks due.
    if ((this.#sinceRenewal?.elapsed ?? Infinity) > this.hold.leaseMs / 2) await this.#renew();

    // Each agent gets its turn at being first.
    this.#handlers.push(...this.#handlers.splice(0, 1));
    for (const handler of [...this.#handlers]) {
      const wait = (await store.leases.untilDue(handler)) ?? Infinity;
      if (store.hints) this.#heardFromStore();

      if (wait > 0) {
        this.#backlogged.delete(handler);
        for (const round of this.#capacity.roundsOf(handler)) round.end();
      }
      next = Math.min(next, wait > 0 ? wait : await this.#claimFor(handler));
    }
    return next;
  }

  /**
   * A node that has not heard from a shared store for a while, or is new, cannot know that the
   * others could reach it. It gives them time to renew before it takes their tasks over.
   */
  #heardFromStore(): void {
    const { clock } = this.#core;
    const grace = this.hold.leaseMs / 2;
    if ((this.#sincePoll?.elapsed ?? Infinity) > grace + POLL_MS && !this.#isStopping) {
      this.#grace?.();
      this.#grace = clock.after(grace, () => (this.#grace = undefined));
    }
    this.#sincePoll = new Stopwatch(clock);
  }

  /**
   * Where the store is too slow for this node to keep its own leases, one that has run out is no
   * sign of a crash. It may even be this node's, whose steps would be cut short for nothing.
   */
  get #mayTakeOver(): boolean {
    const margin = this.hold.leaseMs / 4;
    return !this.#grace && [...this.#leases.values()].every((lease) => lease.remaining > margin);
  }

  /** Says how soon to look again. */
  async #claimFor(handler: Handler): Promise<number> {
    let claimed = 0;
    for (const round of this.#capacity.roundsOf(handler))
      claimed += await this.#claimInTurn(handler, round);

    const allotment = this.#capacity.allot(handler, CLAIM_SIZE);
    const passesOver = allotment.except.length > 0;
    const startedAt = performance.now();
    const main = await this.#claim(handler, { crashes: UNSUSPECTED, ...allotment });
    // One that filled its room stopped early, and has more to take.
    if (passesOver && main.claimed < main.room) this.#capacity.searched(handler, startedAt);
    // With slots to spare, a new task need not queue behind a crowd of timers.
    const isFull = main.claimed === main.room && main.room < CLAIM_SIZE;
    if (isFull || passesOver) this.#backlogged.add(handler);
    else this.#backlogged.delete(handler);

    claimed += main.claimed;
    for (const opening of this.#probation.openings()) {
      claimed += (await this.#claim(handler, opening)).claimed;
    }
    return claimed > 0 ? 0 : Infinity;
  }

  /** Offers an agent's own slots first to the callers who have not had a turn at them. */
  async #claimInTurn(handler: Handler, round: Round): Promise<number> {
    const served = round.passedOver;
    if (served.length === 0) return 0;

    const { limit, except } = this.#capacity.allot(handler, CLAIM_SIZE);
    const startedAt = performance.now();
    const which = { crashes: UNSUSPECTED, limit, except: [...except, ...served] };
    const { room, claimed } = await this.#claim(handler, which);
    if (claimed < room) round.end(startedAt);
    return claimed;
  }

  async #claim(
    handler: Handler,
    { limit, ...which }: Pick<Claim, "crashes" | "limit" | "except">,
  ): Promise<{ room: number; claimed: number }> {
    const room = this.#isStopping ? 0 : this.#capacity.take(handler, limit);
    if (room === 0) return { room, claimed: 0 };

    let claimed = 0;
    try {
      const { agent, revision } = handler;
      const asked = new Stopwatch(this.#core.clock);
      const onlyUnheld = !this.#mayTakeOver;
      const claim: Claim = { ...this.hold, ...which, agent, revision, limit: room, onlyUnheld };
      const tasks = await this.#core.store.leases.claim(claim);
      claimed = tasks.length;
      for (const task of tasks.sort((a, b) => a.createdAt - b.createdAt)) {
        this.#capacity.assign(handler, accountOf(task));
        this.#run(handler, new Lease(this.#core, this, task, asked));
      }
      return { room, claimed };
    } catch (error) {
      // A store that can be read and not written has kept the others from renewing too.
      this.#sincePoll = undefined;
      throw error;
    } finally {
      this.#capacity.give(handler, room - claimed);
    }
  }
}
