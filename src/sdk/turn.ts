import type { AgentSettings, OnThrown } from "../agent/define.ts";
import { failureOf } from "../agent/failure.ts";
import { StallWatch } from "../agent/stall.ts";
import { describeDuration } from "../protocol/duration.ts";
import {
  explain,
  invalidField,
  LonghaulError,
  ProtocolError,
  taskNotFound,
} from "../protocol/errors.ts";
import { isTerminal } from "../protocol/states.ts";
import type { RecordedError } from "../tasks/checkpoints.ts";
import type { Core } from "../tasks/core.ts";
import { endEvent } from "../tasks/events.ts";
import type { Past } from "../tasks/handler.ts";
import type { Lease, Tenant } from "../tasks/lease.ts";
import { type Patience, patiently } from "../tasks/patience.ts";
import { type OpenQuestion, openQuestion } from "../tasks/question.ts";
import type { Change } from "../tasks/write-buffer.ts";
import type { Channel, Channels, Listener } from "./channel.ts";
import { readPublished, unwritableKey } from "./events.ts";
import { Interpreter } from "./interpreter.ts";
import type { Policy } from "./options.ts";
import { NO_PAST, type Recap, readRecap } from "./recap.ts";
import { requestContext } from "./request.ts";
import { type Entry, Scribe } from "./scribe.ts";

const NOT_SAFE: string = "and the agent is not declared safe to run again";
const NO_FINAL_STATE: string = "The agent stopped without giving the task a final state";

/** An executor, with what its server provides for it. */
export interface Stage {
  core: Core;
  agent: AgentSettings;
  policy: Policy;
  channels: Channels;
  onThrown: OnThrown | undefined;
  /** Called whenever the turn may have taken its lease or given it up. */
  onTenancy(turn: Turn, isHeld: boolean): void;
}

/** One message's call of `execute`, from taking the lease until the task ends or is parked. */
export class Turn implements Tenant, Listener {
  readonly #stage: Stage;
  readonly #lease: Lease;
  readonly #channel: Channel;
  readonly #scribe: Scribe;
  readonly #patience: Patience;
  /** Set once the executor has been called. */
  #interpreter: Interpreter | undefined;
  #silence: StallWatch | undefined;
  #eviction: LonghaulError | undefined;
  #hasFailed: boolean = false;

  constructor(stage: Stage, lease: Lease) {
    const { core, policy, channels } = stage;
    this.#stage = stage;
    this.#lease = lease;
    this.#channel = channels.open(lease.task);
    this.#patience = { clock: core.clock, stopped: () => this.#eviction };
    this.#scribe = new Scribe(core, lease, {
      patience: this.#patience,
      backlogBytes: policy.backlogBytes,
      onFault: (error) => this.#refusal(error),
    });
  }

  async start(past: Past): Promise<void> {
    const question = openQuestion(this.#lease.task);
    this.#stage.onTenancy(this, true);
    this.#lease.let(this);
    try {
      await (question ? this.#review(question) : this.#execute(past));
    } catch (thrown) {
      if (this.#eviction) return;
      const error = this.#channel.report("could not call the executor", thrown);
      const reason = thrown instanceof ProtocolError ? thrown.message : internalReason(error);
      this.#scribe.add(this.#failure(reason, error));
    }
  }

  published(event: unknown): void {
    const interpreter = this.#listening();
    if (!interpreter) return;

    const wasOwing = interpreter.owesStatus;
    this.#interpret(() => interpreter.take(readPublished(event)), event);
    // By then, the events that were published along with this one have come.
    if (interpreter.owesStatus && !wasOwing)
      queueMicrotask(() => this.#interpret(() => this.#listening()?.settle()));
  }

  finished(): void {
    const interpreter = this.#listening();
    if (interpreter?.state !== "TASK_STATE_WORKING") return;
    this.#interpret(() => interpreter.keepWaiting() || this.#stop(NO_FINAL_STATE));
  }

  /** Work that it has left running may yet publish, and only time tells that from having stopped. */
  returned(): void {
    if (this.#listening())
      this.#allowSilence(this.#stage.policy.quietTimeout, () => this.finished());
  }

  threw(error: RecordedError, thrown: unknown): void {
    if (!this.#listening()) return;
    this.#stage.onThrown?.(this.#lease.task.id, thrown);
    this.#scribe.add(this.#failure(internalReason(error), error));
    this.#channel.close();
  }

  replaced(): void {
    this.#silence?.stop();
  }

  committed(): void {
    const { isHeld, task } = this.#lease;
    this.#stage.onTenancy(this, isHeld);
    if (isHeld || !this.#interpreter || isTerminal(task.state)) return;
    this.#stage.channels.keep(this.#channel);
    this.#channel.watch();
  }

  evicted(reason: LonghaulError): void {
    const isCutShort = this.#interpreter !== undefined && this.#scribe.isMidTurn;
    const isLost = isCutShort && this.#stage.policy.afterCrash === "fail";
    const ending =
      isLost && reason.code === "SHUTDOWN"
        ? this.#failure(`The server shut down while the task was running, ${NOT_SAFE}`)
        : undefined;

    this.#eviction = reason;
    this.#silence?.stop();
    this.#scribe.close(ending);
    this.#stage.onTenancy(this, false);
    // Or what this try goes on to publish would be taken for the next one's.
    if (isCutShort) this.#stage.channels.forget(this.#lease.task.id);
    // Not if the task will run again: `cancelTask` may undo what it has done, or bar its id.
    if (isLost || reason.code === "TASK_ENDED") this.#channel.cancel();
  }

  async #execute(past: Past): Promise<void> {
    const { core, policy, agent } = this.#stage;
    const { task } = this.#lease;
    const recap = task.version === 1 ? NO_PAST : await this.#readRecap();
    if (policy.afterCrash === "fail" && (task.crashes > 0 || recap.wasBegun)) {
      const reason = `The server crashed while the task was running, ${NOT_SAFE}`;
      return this.#scribe.add(this.#failure(reason));
    }

    const { keyring } = this.#channel;
    const occasion = { core, policy, task, keyring, patience: this.#patience };
    const context = await requestContext(occasion, past, recap.task);
    // If the node was frozen meanwhile, another may have called the executor already.
    await this.#lease.resume();
    if (this.#eviction) return;

    const write = (entry: Entry): void => this.#scribe.add(entry);
    this.#interpreter = new Interpreter({ core, policy, task, recap, write }, context.task);
    this.#interpreter.rewind();
    this.#allowSilence(agent.stallTimeout, () =>
      this.#stop(`The task stalled: no event for ${describeDuration(agent.stallTimeout)}`),
    );
    this.#channel.execute(context, this);
  }

  #readRecap(): Promise<Recap> {
    const { core } = this.#stage;
    const { id } = this.#lease.task;
    return patiently(async () => {
      const row = await core.store.tasks.get(id);
      if (!row) throw taskNotFound(id);
      return readRecap(core, row);
    }, this.#patience);
  }

  /** The task fell due with its question open. If an answer comes first, it is claimed again for that. */
  async #review({ operation, timeout, expiresAt }: OpenQuestion): Promise<void> {
    const now = this.#stage.core.clock.now();
    const missing = operation === "ask" ? "answer" : "authorization";
    const reason = `Timed out: no ${missing} came within ${describeDuration(timeout)}`;
    const isExpired = expiresAt <= now;
    const change: Change = isExpired
      ? { events: [this.#failure(reason).event] }
      : { schedule: { kind: "release", dueAt: expiresAt }, progressed: true };

    if (!(await this.#lease.write({ ...change, tentative: true }))) {
      this.#lease.write({ schedule: { kind: "release", dueAt: now } });
    } else if (isExpired) {
      this.#channel.cancel();
    }
  }

  /** The SDK stops listening at an ending and at INPUT_REQUIRED, but not at AUTH_REQUIRED. */
  #listening(): Interpreter | undefined {
    const state = this.#interpreter?.state;
    const isOpen = state === "TASK_STATE_WORKING" || state === "TASK_STATE_AUTH_REQUIRED";
    return isOpen && !this.#hasFailed && !this.#eviction ? this.#interpreter : undefined;
  }

  /** A fault is not thrown to the executor, which may be publishing from a timer that nothing guards. */
  #interpret(act: () => unknown, event?: unknown): void {
    try {
      act();
    } catch (error) {
      const key = error instanceof LonghaulError ? undefined : unwritableKey(event);
      const fault = key ? invalidField(`"${key}"`, "cannot be written as JSON") : error;
      this.#scribe.add(this.#refusal(fault));
    }

    const state = this.#listening()?.state;
    if (state === "TASK_STATE_WORKING") this.#silence?.reset();
    else this.#silence?.stop();
    if (this.#interpreter && isTerminal(this.#interpreter.state)) this.#channel.close();
  }

  #allowSilence(timeout: number, onStall: () => void): void {
    this.#silence?.stop();
    const rule = { timeout, onStall, isExcused: () => this.#lease.isSaving };
    this.#silence = new StallWatch(this.#stage.core.clock, rule);
    if (this.#interpreter?.state === "TASK_STATE_WORKING") this.#silence.reset();
  }

  #stop(reason: string): void {
    this.#scribe.add(this.#failure(reason));
    this.#channel.cancel();
  }

  /** Longhaul's own errors name a field or a limit, and quote no content. */
  #refusal(thrown: unknown): Entry {
    const error = this.#channel.report("the agent published an event that was refused", thrown);
    const reason =
      thrown instanceof LonghaulError
        ? `The agent published an event that was refused. ${explain(thrown)}`
        : internalReason(error);
    const entry = this.#failure(reason, error);
    // Not from inside the executor's own call of `publish`.
    queueMicrotask(() => this.#channel.cancel());
    return entry;
  }

  /** As a failed step too, which shows in the timeline and is what an operator's retry runs again. */
  #failure(reason: string, error: RecordedError = { name: "Error", message: reason }): Entry {
    this.#hasFailed = true;
    this.#silence?.stop();
    const now = this.#stage.core.clock.now();
    return {
      event: endEvent(this.#lease.task, now, { state: "TASK_STATE_FAILED", reason }),
      checkpoints: [
        { kind: "error", operation: "step", name: "execute", error },
        { kind: "failure", error },
      ],
    };
  }
}

function internalReason(error: RecordedError): string {
  return failureOf(undefined, error.message).reason as string;
}
