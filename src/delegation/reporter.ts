import type { Verdict } from "../agent/delegation.ts";
import type { Message, Task, TaskState, TaskStatus } from "../protocol/types.ts";
import { UNREPORTED, type Usage } from "../protocol/usage.ts";
import type { Checkpoint } from "../tasks/checkpoints.ts";
import { agentMessage, type DraftEvent, statusEvent } from "../tasks/events.ts";
import type { Lease } from "../tasks/lease.ts";
import { type Patience, patiently } from "../tasks/patience.ts";
import { readSnapshot } from "../tasks/reading.ts";
import type { Family } from "./family.ts";
import { type End, REMOTE_KEY, type Report, reportName } from "./hop.ts";
import type { Journal, Progress } from "./journal.ts";

export interface Conclusion {
  verdict: Verdict;
  reason: string;
  /** The child's own last status, if it reached one. */
  status?: TaskStatus;
  message?: Message;
  /** The child has certainly stopped, or never began. */
  isCertain: boolean;
}

const MAX_REASON_LENGTH: number = 2000;

/**
 * Tells the parent how its hop goes. A report is committed in the mirror before it is sent, so
 * after a crash the same one is sent again, and the parent takes it once.
 */
export class Reporter {
  readonly #family: Family;
  readonly #lease: Lease;
  readonly #journal: Journal;
  readonly #patience: Patience;

  constructor(family: Family, lease: Lease, journal: Journal, patience: Patience) {
    this.#family = family;
    this.#lease = lease;
    this.#journal = journal;
    this.#patience = patience;
  }

  async report(
    report: Report,
    change: Partial<Progress>,
    events?: () => DraftEvent[],
  ): Promise<void> {
    await this.#journal.record(
      { ...change, owed: report, reports: this.#journal.progress.reports + 1 },
      events,
    );
    await this.deliver();
  }

  /** Sends the report that is owed, if there is one. */
  async deliver(): Promise<void> {
    const { intent, progress } = this.#journal;
    if (!progress.owed) return;
    await this.#family.turns.take();

    const report =
      progress.owed.kind === "ended" ? await this.#withTask(progress.owed) : progress.owed;
    const name = reportName(intent.hop, progress.reports);
    const isSilent = report.kind === "ended" && progress.phase !== "unsent";
    await this.spent(progress.usage ?? (isSilent ? { [UNREPORTED]: 1 } : undefined), [
      { kind: "value", operation: "delegate", name, value: JSON.stringify(report) },
    ]);
    this.#journal.progress = { ...this.#journal.progress, owed: undefined };
  }

  async spent(usage: Usage | undefined, more: Checkpoint[] = []): Promise<void> {
    const { task } = this.#lease;
    const checkpoints: Checkpoint[] = usage
      ? [{ kind: "spent", childId: task.id, usage }, ...more]
      : more;
    const wakes = more.length > 0 || this.#journal.intent.parentHasBudget;
    const parent = { ...task, id: task.parentId as string };
    await patiently(() => this.#family.signals.send(parent, checkpoints, wakes), this.#patience);
  }

  /** Tells the parent how the hop came out, once. The mirror lives on while the child may. */
  async decide(
    { verdict, reason, message, status }: Omit<Conclusion, "isCertain">,
    change: Partial<Progress> = {},
  ): Promise<void> {
    const { ending, usage } = this.#journal.progress;
    if (ending) return change.closing && this.#journal.record(change);

    const decided = { verdict, reason: reason.slice(0, MAX_REASON_LENGTH) };
    const standing = (): DraftEvent[] =>
      change.closing ? [] : [this.standing({ state: this.#lease.task.state })];
    await this.report(
      { kind: "ended", ...decided, message, usage, isOwnEnding: status !== undefined },
      { ...change, ending: decided },
      standing,
    );
  }

  async conclude({ isCertain, ...conclusion }: Conclusion): Promise<void> {
    const { verdict, reason, message } = conclusion;
    const status = conclusion.status ?? {
      state: this.#stateFor(verdict),
      message:
        message ?? agentMessage(this.#lease.task, [{ text: reason.slice(0, MAX_REASON_LENGTH) }]),
    };
    await this.decide(conclusion, { closing: { status, isCertain } });
  }

  /** A status of the mirror, with all that is known of the hop. */
  standing({ state, message }: TaskStatus): DraftEvent {
    const metadata = { [REMOTE_KEY]: this.#journal.info, usage: this.#journal.progress.usage };
    return statusEvent(this.#lease.task, state, this.#family.core.clock.now(), {
      message,
      metadata,
    });
  }

  #stateFor(verdict: Verdict): TaskState {
    if (verdict === "completed") return "TASK_STATE_COMPLETED";
    if (verdict === "rejected") return "TASK_STATE_REJECTED";
    const wasStopped = this.#journal.progress.stop && verdict !== "failed" && verdict !== "unknown";
    return wasStopped ? "TASK_STATE_CANCELED" : "TASK_STATE_FAILED";
  }

  /** The task is read from the mirror, whose files outlive the child's. */
  async #withTask(end: End): Promise<End> {
    const { remote, closing, usage } = this.#journal.progress;
    if (!remote) return end;

    // What passed through is in the parent's log, and the mirror has nothing to add.
    const known: Pick<Task, "status" | "artifacts"> | undefined =
      closing && this.#journal.intent.passesThrough ? closing : undefined;
    const task = known ?? (await patiently(() => this.#readMirror(), this.#patience));
    const status = closing?.status ?? task.status;
    return {
      ...end,
      task: { ...remote, status, artifacts: task.artifacts, metadata: usage && { usage } },
    };
  }

  async #readMirror(): Promise<Task> {
    const { core } = this.#family;
    const { id } = this.#lease.task;
    const row = await core.store.tasks.get(id);
    return (await readSnapshot(core, { id, generation: row?.generation ?? 0 })).task;
  }
}
