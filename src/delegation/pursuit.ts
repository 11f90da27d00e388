import type { Verdict } from "../agent/delegation.ts";
import type { RemoteAgent } from "../client/agent.ts";
import { ClientError, hasCode, tooLarge } from "../client/errors.ts";
import type { Handle } from "../client/handle.ts";
import { bodyOf } from "../client/mirror.ts";
import { DISCARD_KEY } from "../protocol/extensions.ts";
import { limitOf } from "../protocol/lineage.ts";
import { textOf } from "../protocol/message.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type {
  Metadata,
  Task,
  TaskArtifactUpdateEvent,
  TaskEvent,
  TaskStatus,
} from "../protocol/types.ts";
import { usageOf } from "../protocol/usage.ts";
import type { Core } from "../tasks/core.ts";
import type { DraftEvent } from "../tasks/events.ts";
import type { Lease } from "../tasks/lease.ts";
import { exceeds } from "../tasks/limits.ts";
import type { Patience } from "../tasks/patience.ts";
import type { Authorizations } from "./authorizations.ts";
import { Chunks } from "./chunks.ts";
import type { Stop } from "./hop.ts";
import type { Journal, Progress } from "./journal.ts";
import type { Mask } from "./mask.ts";
import type { Outlet } from "./outlet.ts";
import { deliverAnswer, nextLook, pauseOf, signatureOf } from "./pause.ts";
import type { Reporter } from "./reporter.ts";
import type { Contact, Source, Transcript } from "./transcript.ts";
import type { Turns } from "./turns.ts";

export interface Kit {
  core: Core;
  lease: Lease;
  journal: Journal;
  reporter: Reporter;
  outlet: Outlet;
  transcript: Transcript;
  mask: Mask;
  authorizations: Authorizations;
  patience: Patience;
  turns: Turns;
  /** Carry on the trace, and the caller's extensions. */
  headers: Record<string, string>;
}

/** Some agents go on showing a question while they work on its answer. */
const ANSWERED_GRACE_MS: number = 30_000;

/** When there is nothing more to do until a later time; undefined to carry on at once. */
export type Rest = number | undefined;

type StatusEvent = Exclude<TaskEvent, { artifactUpdate: unknown }>;

/** One spell of contact with a child that has accepted. Any of it can be cut short and begun again. */
export class Pursuit {
  readonly #kit: Kit;
  readonly #agent: RemoteAgent;
  readonly #isVouched: boolean;
  readonly #signal: AbortSignal;

  constructor(kit: Kit, { agent, isVouched }: Contact, signal: AbortSignal) {
    this.#kit = kit;
    this.#agent = agent;
    this.#isVouched = isVouched;
    this.#signal = signal;
  }

  get #source(): Source & { taskId: string } {
    const taskId = this.#kit.journal.progress.remote?.id as string;
    return { agent: this.#agent, isVouched: this.#isVouched, taskId, signal: this.#signal };
  }

  /** Mirrors the child until it pauses or ends. `isFirst` if nothing of it can have been copied yet. */
  async follow(opened?: Handle, isFirst: boolean = false): Promise<Rest> {
    const { core, journal, outlet } = this.#kit;
    if (!isFirst) await outlet.recall();
    const handle = opened ?? (await this.#attach());
    if (!journal.progress.answered) return this.#read(handle, this.#signal);

    const grace = new AbortController();
    const cancelGrace = core.clock.after(
      Math.min(journal.intent.timeout / 4, ANSWERED_GRACE_MS),
      () => journal.progress.answered && grace.abort(),
    );
    try {
      return await this.#read(handle, AbortSignal.any([this.#signal, grace.signal]));
    } catch (error) {
      if (!grace.signal.aborted || this.#signal.aborted) throw error;
      // It has shown the answered question for so long that it must be asking it again.
      await journal.record({ answered: undefined });
      return undefined;
    } finally {
      cancelGrace();
    }
  }

  async #read(handle: Handle, signal: AbortSignal): Promise<Rest> {
    const { core, journal, outlet, transcript } = this.#kit;
    const source = this.#source;
    const chunks = new Chunks(this.#kit.mask, outlet.recalled);

    for await (const { event } of handle.updates({ signal, untilEnd: true })) {
      if (!event) continue;
      if ("artifactUpdate" in event) {
        await this.#copy(chunks.pass(event.artifactUpdate), source);
        continue;
      }

      // Some agents put a bare message in a task's stream. It is the nearest thing to progress.
      const said: TaskStatus =
        "message" in event
          ? { state: "TASK_STATE_WORKING", message: event.message }
          : statusOf(event);
      if (signatureOf(said) === journal.progress.answered) continue;
      // A snapshot opens with a WORKING of the client's own, which shows nothing.
      if ("statusUpdate" in event) journal.progress.answered = undefined;

      const status = { ...said, message: await transcript.message(source, said.message) };
      const hasStopped = isTerminal(status.state) || isInterrupted(status.state);
      const withdraws = !("message" in event) && bodyOf(event).metadata?.[DISCARD_KEY];
      if (hasStopped || withdraws) await this.#copy(chunks.rest(), source);
      // It may also have withdrawn its unfinished artifacts while nobody followed it.
      if (withdraws || (isTerminal(status.state) && outlet.hasStrayDraft))
        await outlet.write(
          transcript.status({ state: "TASK_STATE_WORKING" }, { [DISCARD_KEY]: true }),
        );
      if (hasStopped) await outlet.flush();
      if (isTerminal(status.state)) return this.#conclude(status, handle.task as Task);
      if (isInterrupted(status.state))
        return this.#pause(status, { ...(handle.task as Task), status: said });

      const isOverBudget = !("message" in event) && (await this.#account(bodyOf(event).metadata));
      const metadata = { usage: journal.progress.usage };
      if (status.state === "TASK_STATE_WORKING")
        await outlet.write(transcript.status(status, metadata));
      if (isOverBudget) {
        const reason = `It has cost ${metadata.usage?.cost}, which is over its budget of ${journal.intent.budget}`;
        await journal.stopping(
          { kind: "stop", by: "its parent", verdict: "budget", reason },
          core.clock.now(),
        );
        return undefined;
      }
    }
    throw new ClientError("INVALID_RESPONSE", "The agent's task ended without a final state");
  }

  async #copy(updates: readonly TaskArtifactUpdateEvent[], source: Source): Promise<void> {
    const { outlet, transcript } = this.#kit;
    for (const update of updates) {
      const news = outlet.news(await transcript.copied(source, update));
      if (news) await outlet.write(transcript.artifact(news));
    }
  }

  /** Passes on the parent's answer if there is one, and otherwise sees whether the child still waits. */
  async attend(pause: NonNullable<Progress["pause"]>): Promise<Rest> {
    const { core, lease, journal, reporter, transcript, mask } = this.#kit;
    const answer = pause.isAnswered ? journal.answer : undefined;
    const handle = await this.#attach();
    const task = handle.task as Task;
    const isStillAsking = signatureOf(task.status) === pause.signature;
    if (isStillAsking && !answer)
      return nextLook(task.status, journal.intent, pause.since, core.clock.now());

    const delivery = { ...this.#kit, mirror: lease.task, handle, signal: this.#signal };
    const refusal = answer && isStillAsking ? await deliverAnswer(delivery, answer) : undefined;
    const endsAt = journal.progress.endsAt + (answer ? 0 : core.clock.now() - pause.since);
    const resumed: Partial<Progress> = { pause: undefined, endsAt, setbacks: 0 };

    if (refusal !== undefined) {
      const message = await transcript.message(this.#source, task.status.message);
      return this.#pause({ ...task.status, message }, task, { endsAt }, mask.text(refusal));
    }
    const working = (): DraftEvent[] => [reporter.standing({ state: "TASK_STATE_WORKING" })];
    if (answer)
      await journal.record(
        { ...resumed, answered: isStillAsking ? pause.signature : undefined },
        working,
      );
    else await reporter.report({ kind: "resumed" }, resumed, working);
    return this.follow(handle);
  }

  /** Throws unless the child confirms that it has stopped. */
  async cancel({ verdict, reason }: Stop): Promise<Rest> {
    const { reporter } = this.#kit;
    try {
      const { taskId, signal } = this.#source;
      const task = await this.#agent
        .cancel(taskId, { reason, signal, headers: this.#kit.headers })
        .catch((error) => {
          // It had ended by itself, perhaps with the very result that was wanted.
          if (!hasCode(error, "TASK_NOT_CANCELABLE")) throw error;
          return this.#agent.getTask(taskId, { signal });
        });
      if (!isTerminal(task.status.state)) throw new ClientError("TIMEOUT", "It is still running");

      // Nothing more is copied from a child that has sent nonsense, or whose words cannot be masked.
      if (verdict !== "failed" && !this.#kit.authorizations.areGone) await this.#copyTheRest();
      if (this.#kit.journal.progress.closing) return undefined;
    } catch (error) {
      if (!hasCode(error, "TASK_NOT_FOUND")) throw error;
    }
    await reporter.conclude({ verdict, reason, isCertain: true });
    return undefined;
  }

  /** The child has certainly ended, so a failure to read its last words changes nothing. */
  async #copyTheRest(): Promise<void> {
    const handle = await this.#attach().catch(() => undefined);
    if (handle?.task && isTerminal(handle.task.status.state))
      await this.follow(handle).catch(() => {});
  }

  #attach(): Promise<Handle> {
    return this.#agent.attach(this.#source.taskId, {
      signal: this.#signal,
      headers: this.#kit.headers,
    });
  }

  /** `status` is as it is shown here, and the task's own is as the child will go on showing it. */
  async #pause(
    status: TaskStatus,
    task: Task,
    change: Partial<Progress> = {},
    refusal?: string,
  ): Promise<Rest> {
    const { core, journal, reporter } = this.#kit;
    const { reports, usage } = journal.progress;
    const since = core.clock.now();
    const { eventBytes } = core.limits;
    // The parent has to show it in one event of its own.
    if (exceeds(JSON.stringify([status, refusal]), eventBytes))
      throw tooLarge("Its question", eventBytes, "limits.eventBytes");
    const pause = { report: reports + 1, signature: signatureOf(task.status), since };

    await reporter.report(
      pauseOf(status, journal.intent, since, refusal),
      {
        ...change,
        pause,
        setbacks: 0,
        answered: undefined,
        wasLate: undefined,
        usage: usageOf(task.metadata) ?? usage,
      },
      () => [reporter.standing(status)],
    );
    return nextLook(status, journal.intent, since, since);
  }

  async #conclude(status: TaskStatus, task: Task): Promise<Rest> {
    const { journal, reporter, turns } = this.#kit;
    await turns.take();
    const { stop, usage } = journal.progress;
    journal.progress.usage = usageOf(task.metadata) ?? usage;

    const isOurDoing = stop && status.state === "TASK_STATE_CANCELED";
    const verdict = isOurDoing ? stop.verdict : this.#verdictOf(status, task.metadata);
    const reason = isOurDoing ? stop.reason : textOf(status.message?.parts ?? []);
    await reporter.conclude({ verdict, reason, status, isCertain: true });
    return undefined;
  }

  #verdictOf({ state }: TaskStatus, metadata: Metadata | undefined): Verdict {
    if (state === "TASK_STATE_COMPLETED") return "completed";
    if (state === "TASK_STATE_REJECTED") return "rejected";
    if (state === "TASK_STATE_CANCELED") return "canceled";

    // A deadline or a budget of the child's own is its own failure, and another agent may do better.
    const { core, journal } = this.#kit;
    const { deadlineAt = Infinity, budget = Infinity } = journal.intent;
    const isOurs = {
      depth: true,
      deadline: deadlineAt <= core.clock.now(),
      budget: (journal.progress.usage?.cost ?? 0) > budget,
    };
    const limit = limitOf(metadata);
    return limit && isOurs[limit] ? limit : "failed";
  }

  /** Says whether the child has gone over its budget. */
  async #account(metadata: Metadata | undefined): Promise<boolean> {
    const { journal, reporter } = this.#kit;
    const { budget = Infinity } = journal.intent;
    const usage = usageOf(metadata);
    if (!usage) return false;

    const hasGrown = usage.cost !== journal.progress.usage?.cost;
    journal.progress.usage = usage;
    if (hasGrown) await reporter.spent(usage);
    return (usage.cost ?? 0) > budget && !journal.progress.stop;
  }
}

function statusOf(event: StatusEvent): TaskStatus {
  return ("task" in event ? event.task : event.statusUpdate).status;
}
