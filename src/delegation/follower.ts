import { RemoteError } from "../client/errors.ts";
import type { Handle } from "../client/handle.ts";
import type { Credentials } from "../client/options.ts";
import { abortable, CLOSED } from "../client/time.ts";
import { describeDuration } from "../protocol/duration.ts";
import { LonghaulError } from "../protocol/errors.ts";
import { OUTCOME_KEY } from "../protocol/extensions.ts";
import type { Message } from "../protocol/types.ts";
import { usageOf } from "../protocol/usage.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import type { Handler, Past } from "../tasks/handler.ts";
import { type Lease, stopped, type Tenant } from "../tasks/lease.ts";
import { type Patience, patiently } from "../tasks/patience.ts";
import { about, traceHeaders } from "../tasks/tracing.ts";
import { Authorizations } from "./authorizations.ts";
import { dispatch } from "./dispatch.ts";
import type { Family } from "./family.ts";
import { MIRRORS, type Stop } from "./hop.ts";
import { Journal } from "./journal.ts";
import { Kept } from "./kept.ts";
import { Mask } from "./mask.ts";
import { stopFor } from "./orphans.ts";
import { Outlet } from "./outlet.ts";
import { type Kit, Pursuit, type Rest } from "./pursuit.ts";
import { Reporter } from "./reporter.ts";
import type { Sent } from "./sent.ts";
import { problemOf, respondTo } from "./setbacks.ts";
import { type Contact, Transcript } from "./transcript.ts";

/** A mirror that comes this late to its timeout was not being followed: its server was down, or full. */
const ABSENT_MS: number = 60_000;

/** Runs mirrors. They have slots of their own, or a wide fan-out could starve the very tasks it waits for. */
export function followerHandler(core: Core, family: () => Family): Handler {
  return {
    ...MIRRORS,
    concurrency: core.limits.followedTasks,
    hasOwnSlots: true,
    deadlineMs: undefined,
    partialArtifacts: "keep",
    deduplicate: false,
    run: (lease, past) => void new Follower(family(), lease, past).run(),
    checkAnswer: async () => undefined,
  };
}

/**
 * Keeps one mirror in step with a task on another agent. All that it knows is in its journal, so
 * any node can take it over at any point, and it is parked whenever it has to wait.
 */
class Follower implements Tenant {
  readonly #family: Family;
  readonly #kit: Kit;
  readonly #message: Message;
  readonly #kept: Kept;
  #sent: Sent | undefined;
  #eviction: LonghaulError | undefined;
  /** Cuts short what the follower is doing, so that it looks again at what it should do. */
  #spell: AbortController | undefined;
  /** A send is not cut short for a cancel: its answer is the only sure way to learn what to cancel. */
  #isSending: boolean = false;

  constructor(family: Family, lease: Lease, past: Past) {
    const { core } = family;
    this.#family = family;
    this.#message = past.input;
    const patience: Patience = { clock: core.clock, stopped: () => this.#eviction };

    const journal = new Journal(lease, past.checkpoints, core.clock.now());
    journal.told.add([past.input, journal.intent.request]);
    const parentId = lease.task.parentId as string;
    if (journal.intent.contextId || past.input.referenceTaskIds)
      journal.told.earlier = () => family.earlier.urls(parentId);
    const reporter = new Reporter(family, lease, journal, patience);
    const outlet = new Outlet(family, lease, journal.intent.passesThrough === true);
    const authorizations = new Authorizations(core, parentId);
    const isNew = journal.progress.phase === "unsent" && past.checkpoints.length === 1;
    this.#kept = new Kept(core, lease, patience, isNew);
    const mask = new Mask(() =>
      authorizations.secrets.concat(this.#kept.with(this.#sent?.secrets)),
    );
    const transcript = new Transcript(core, outlet.task, patience, mask, journal);
    const extensions = journal.intent.request?.extensions?.join();
    this.#kit = {
      core,
      lease,
      journal,
      reporter,
      outlet,
      transcript,
      mask,
      authorizations,
      patience,
      turns: family.turns,
      headers: { ...traceHeaders(lease.task), ...(extensions && { "a2a-extensions": extensions }) },
    };
  }

  committed(checkpoints: readonly Checkpoint[]): void {
    if (this.#kit.journal.take(checkpoints) && !this.#isSending) this.#spell?.abort(CLOSED);
  }

  evicted(reason: LonghaulError): void {
    this.#eviction = reason;
    this.#spell?.abort(reason);
  }

  async run(): Promise<void> {
    const { core, lease, journal, reporter } = this.#kit;
    lease.let(this);
    try {
      // A mirror runs no agent's code, so crashes are never held against it.
      if (lease.task.crashes > 0) await lease.write({ progressed: true });
      await reporter.deliver();

      while (!journal.progress.closing) {
        const dueAt = await this.#takeTurn();
        if (dueAt !== undefined && !journal.hasNews && (await this.#park(dueAt))) return;
      }
      await lease.write({ events: [reporter.standing(journal.progress.closing.status)] });
    } catch (error) {
      if (this.#eviction) return;
      core.log.error({ ...about(lease.task), err: error }, "a follower failed");
      lease.abandon(stopped("STORE_FAILED", "The follower failed"));
    }
  }

  async #takeTurn(): Promise<Rest> {
    const { core, lease, journal } = this.#kit;
    await this.#family.turns.take();
    // Nothing is sent to the child on a lease that may have passed to another node.
    await lease.resume();
    if (this.#eviction) throw this.#eviction;

    const spell = new AbortController();
    this.#spell = spell;
    journal.hasNews = false;
    await this.#checkForAnswer();
    await this.#checkForStop();

    const { stop, pause, endsAt } = journal.progress;
    const limit = stop ? Math.max(journal.intent.cancelTimeout, 1000) : endsAt - core.clock.now();
    // Time spent waiting for a person does not count.
    const cancelAlarm = core.clock.after(
      limit + (pause && !pause.isAnswered ? core.clock.now() - pause.since : 0),
      () => {
        spell.abort(new LonghaulError("TIMEOUT", "It did not answer"));
      },
    );
    try {
      return await this.#advance(spell.signal);
    } catch (error) {
      if (this.#eviction) throw this.#eviction;
      const isInterruption = spell.signal.aborted && (journal.hasNews || !(stop || pause));
      return isInterruption ? undefined : this.#setBack(error);
    } finally {
      cancelAlarm?.();
      // Closes any stream that is still open.
      spell.abort(CLOSED);
    }
  }

  /** The hop's time runs again from the answer, whether or not the child can be given it. */
  async #checkForAnswer(): Promise<void> {
    const { core, journal } = this.#kit;
    const { pause, endsAt } = journal.progress;
    if (!pause || pause.isAnswered || journal.answer?.report !== pause.report) return;

    const waited = core.clock.now() - pause.since;
    await journal.record({
      pause: { ...pause, isAnswered: true },
      endsAt: endsAt + waited,
      setbacks: 0,
    });
  }

  async #checkForStop(): Promise<void> {
    const { core, lease, journal, patience } = this.#kit;
    const { stop: known, phase, pause, endsAt, wasLate } = journal.progress;
    if (known) return;

    let { stop } = journal;
    if (!stop && phase === "unsent") {
      // It may have ended before this mirror existed to be told.
      const parent = await patiently(
        () => core.store.tasks.get(lease.task.parentId as string),
        patience,
      );
      if (!parent || parent.dueAt === null)
        stop = await patiently(() => stopFor(core, parent), patience);
    }
    if (!stop && (!pause || pause.isAnswered) && endsAt <= core.clock.now()) {
      // The child may have been down too, or be waiting for a person. Once only, since a mirror
      // that has to wait for a slot may be late every time.
      const now = core.clock.now();
      if (now - endsAt > ABSENT_MS && !wasLate)
        return journal.record({ endsAt: now + journal.intent.timeout, wasLate: true });
      const reason = `It had not finished after ${describeDuration(journal.intent.timeout)}`;
      stop = { kind: "stop", by: "its parent", verdict: "timeout", reason };
    }
    if (stop) await journal.stopping(stop, core.clock.now());
  }

  async #advance(signal: AbortSignal): Promise<Rest> {
    const { journal, reporter, authorizations } = this.#kit;
    const { phase, stop, pause } = journal.progress;
    if (stop && phase === "unsent") {
      await reporter.conclude({ verdict: stop.verdict, reason: stop.reason, isCertain: true });
      return undefined;
    }

    await authorizations.read(journal, this.#message);
    // Its stop is on the way.
    if (authorizations.areGone && !stop)
      throw new LonghaulError("TASK_ENDED", "Its parent has ended");

    const contact = await this.#connect(signal);
    const pursuit = new Pursuit(this.#kit, contact, signal);
    if (phase === "accepted")
      return stop ? pursuit.cancel(stop) : pause ? pursuit.attend(pause) : pursuit.follow();

    const handle = await this.#send(contact, signal);
    signal.addEventListener("abort", () => handle.detach());
    return !stop && !journal.hasNews && !journal.progress.closing
      ? pursuit.follow(handle, phase === "unsent")
      : undefined;
  }

  /** The agent, which is sent no secret until that is kept. */
  async #connect(signal: AbortSignal): Promise<Contact> {
    const { lease, journal } = this.#kit;
    await this.#kept.read();
    const connection = this.#family.remotes.connect(journal.intent.target, lease.task);
    const { sent, isVouched } = connection;
    this.#sent = sent;
    const agent = await abortable(connection.agent, signal);
    if (isVouched) return { agent, isVouched };

    const keep = (credentials: Credentials | undefined): Promise<void> | undefined => {
      const { phase, pause } = journal.progress;
      return this.#kept.add(
        sent.carriedBy(credentials),
        phase !== "accepted" || pause?.isAnswered === true,
      );
    };
    // Ahead of the send, during which a crash would leave its outcome in doubt.
    if (journal.progress.phase === "unsent") await keep(sent.latest);
    return { agent: agent.witnessedBy(keep), isVouched };
  }

  async #send(contact: Contact, signal: AbortSignal): Promise<Handle> {
    const { agent } = contact;
    const { core, journal, reporter, transcript, outlet, headers, patience } = this.#kit;
    this.#isSending = true;
    const handle = await dispatch({
      agent,
      journal,
      files: core.files,
      patience,
      message: this.#message,
      age: core.clock.now() - this.#kit.lease.task.createdAt,
      signal,
      headers,
    }).finally(() => {
      this.#isSending = false;
    });

    if (handle.id !== undefined) {
      const remote = { id: handle.id, contextId: handle.contextId ?? "" };
      // Not waited for, so that it shares a transaction with the child's first words.
      journal.record({ phase: "accepted", remote, setbacks: 0 }, () => [
        reporter.standing({ state: "TASK_STATE_WORKING" }),
      ]);
      if (journal.intent.passesThrough)
        await outlet.write(
          transcript.status({ state: "TASK_STATE_WORKING" }, { [OUTCOME_KEY]: "task" }),
        );
    } else {
      const { message: said } = await handle.result();
      const message = await transcript.message({ ...contact, taskId: undefined, signal }, said);
      journal.progress.usage = usageOf(message?.metadata);
      // Unmasked, since it will be sent back.
      journal.progress.contextId = said?.contextId;
      await reporter.conclude({ verdict: "completed", reason: "", message, isCertain: true });
    }
    return handle;
  }

  async #setBack(error: unknown): Promise<Rest> {
    const { core, lease, journal, reporter, mask, authorizations } = this.#kit;
    const { stop, setbacks, phase } = journal.progress;
    // Its words could quote an authorization that can no longer be looked for.
    const isUnmaskable = authorizations.areGone && error instanceof RemoteError;
    const problem = isUnmaskable ? `It answered ${error.code}` : mask.text(problemOf(error));
    const fields = { ...about(lease.task), remote: journal.intent.label, problem };
    if (error instanceof LonghaulError)
      core.log.warn(fields, "a delegated agent could not be followed");
    else core.log.error({ ...fields, err: error }, "a delegated agent could not be followed");

    const now = core.clock.now();
    const response = respondTo(error, journal.intent, journal.progress, now);
    const reason = !stop
      ? problem
      : stop.verdict === response.verdict
        ? stop.reason
        : `${stop.reason}. It was told to stop: ${problem}`;

    if (response.kind === "stop" && !journal.intent.observes) {
      const decided: Stop = { kind: "stop", by: "its parent", verdict: response.verdict, reason };
      await journal.stopping(decided, now);
    } else if (response.kind !== "retry") {
      await reporter.conclude({ verdict: response.verdict, reason, isCertain: phase === "unsent" });
    } else {
      journal.progress.setbacks = setbacks + 1;
      if (response.verdict) await reporter.decide({ verdict: response.verdict, reason });
      return response.at;
    }
    return undefined;
  }

  /** False if an instruction came first. */
  async #park(dueAt: number): Promise<boolean> {
    const { lease, journal } = this.#kit;
    return lease.write({
      ...journal.unsaved(),
      schedule: { kind: "release", dueAt },
      tentative: true,
    });
  }
}
