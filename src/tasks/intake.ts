import { invalidField, ProtocolError, taskNotFound } from "../protocol/errors.ts";
import { lineageOf } from "../protocol/lineage.ts";
import type { Message, SendMessageRequest } from "../protocol/types.ts";
import type { NewTask, NewWebhook } from "../store/rows.ts";
import { accountOf } from "./account.ts";
import { Backlog } from "./backlog.ts";
import type { Principal } from "./caller.ts";
import type { Checkpoint } from "./checkpoints.ts";
import type { Write } from "./committer.ts";
import type { Core } from "./core.ts";
import { findSend, sendKey } from "./deduplication.ts";
import type { Endings } from "./endings.ts";
import { statusEvent, submittedEvent } from "./events.ts";
import type { Envelope, Handler } from "./handler.ts";
import { isIssuedContextId, newContextId, newId } from "./ids.ts";
import { LiveTasks } from "./live-tasks.ts";
import type { TaskAt } from "./reading.ts";
import { exchangeIn, storeReply } from "./replies.ts";
import type { Subscription } from "./subscription.ts";
import { anchor, type TraceHeaders, traceHeaders } from "./tracing.ts";
import type { Worker } from "./worker.ts";

/** What a send came to. */
export type Admission =
  | { kind: "reply"; message: Message }
  /** A new task comes with a subscription to its whole log, which the receiver must close. */
  | { kind: "task"; task: TaskAt; subscription?: Subscription };

/** The webhook that a send carries, sealed for its task once that is known. */
export type InlineWebhook = (taskId: string) => NewWebhook;

/** What came with a message, beside its content. */
export interface Arrival {
  /** The A2A method that carried it. */
  method: string;
  trace: TraceHeaders;
  /** Asked for only if the agent has a `reply`. */
  hangUp(): AbortSignal;
  webhook?: InlineWebhook;
  envelope: Envelope;
  /** The agent's extensions that the request asked for. */
  activated: readonly string[];
  /** How many unfinished tasks of this agent the caller may have. */
  liveTaskLimit: number;
}

/** The checkpoint of a task's first message. */
export type Opening = Checkpoint & { kind: "request"; extensions?: string[] };

interface Send {
  /** Of the task or reply that it will become. */
  id: string;
  principal: Principal;
  request: SendMessageRequest;
  contextId: string;
  key: string | undefined;
  arrival: Arrival;
}

/** Takes in one agent's messages that name no task. */
export class Intake {
  readonly #core: Core;
  readonly #worker: Worker;
  readonly #endings: Endings;
  readonly #handler: Handler;
  readonly #backlog: Backlog;
  readonly #liveTasks: LiveTasks;
  readonly #replying: Map<string, Promise<unknown>> = new Map();

  constructor(core: Core, worker: Worker, endings: Endings, handler: Handler) {
    this.#core = core;
    this.#worker = worker;
    this.#endings = endings;
    this.#handler = handler;
    this.#backlog = new Backlog(core, handler);
    this.#liveTasks = new LiveTasks(core, handler.agent);
  }

  async admit(
    principal: Principal,
    request: SendMessageRequest,
    arrival: Arrival,
  ): Promise<Admission> {
    const { clock, vault } = this.#core;
    const chosen = request.message.contextId;
    if (chosen && principal.isStranger && !isIssuedContextId(chosen, vault)) {
      const hint = "Leave it out to start a conversation, then use the one in the reply";
      throw invalidField("message.contextId", "was not issued by this server", hint);
    }

    await this.#handler.vet?.(principal.owner, request.message);
    const key = sendKey(this.#core, this.#handler, principal, request);
    const contextId = chosen ?? newContextId(clock.now(), vault);
    const send: Send = { id: newId(clock.now()), principal, request, key, contextId, arrival };

    // Writing first and looking only on a collision spares new sends a query.
    for (;;) {
      const admission = this.#handler.reply
        ? this.#replyOnce(send, arrival.hangUp())
        : this.#create(send);
      const result = (await admission) ?? (await this.#original(key));
      if (result) return result;
    }
  }

  /** Repeats that arrive together wait for the first, so that `reply` runs once. */
  async #replyOnce(send: Send, signal: AbortSignal): Promise<Admission | undefined> {
    const { key } = send;
    if (key === undefined) return this.#reply(send, signal);

    while (this.#replying.has(key)) await this.#replying.get(key);
    const admission = this.#original(key).then((original) => original ?? this.#reply(send, signal));
    const forget = (): boolean => this.#replying.delete(key);
    this.#replying.set(key, admission.then(forget, forget));
    return admission;
  }

  async #reply(send: Send, signal: AbortSignal): Promise<Admission | undefined> {
    const { id, principal, request, contextId, key } = send;
    const { caller } = principal;
    const context = { caller, contextId, signal, extensions: send.arrival.activated };
    const parts = await this.#handler.reply?.(request, context);
    if (!parts) return this.#create(send);

    const place = { id, agent: this.#handler.agent, owner: principal.owner, contextId };
    const message = await storeReply(this.#core, place, { sent: request.message, parts, key });
    return message && { kind: "reply", message };
  }

  /** Undefined if the send is a repeat. */
  async #create(send: Send): Promise<Admission | undefined> {
    const { liveTaskLimit } = send.arrival;
    if (liveTaskLimit === Infinity) return this.#absorb(send);

    try {
      return await this.#liveTasks.admit(send.principal, liveTaskLimit, () => this.#absorb(send));
    } catch (error) {
      // A repeat adds no task, and may well be of the send that reached the limit.
      const isRefusal = (error as ProtocolError).code === "OVERLOADED";
      const original = isRefusal && (await this.#original(send.key));
      if (original) return original;
      throw error;
    }
  }

  async #absorb(send: Send): Promise<Admission | undefined> {
    const { files } = this.#core;
    const { message } = send.request;
    if (files.areInline(message.parts)) return this.#enqueue(send);

    const original = await this.#original(send.key);
    if (original) return original;
    try {
      const parts = await files.absorb(send.id, message.parts);
      return await this.#enqueue({
        ...send,
        request: { ...send.request, message: { ...message, parts } },
      });
    } catch (error) {
      // After any other error the task may exist, so its files are left for the sweep to judge.
      if ((error as ProtocolError).code === "OVERLOADED") await files.discard(send.id);
      throw error;
    }
  }

  async #enqueue(send: Send): Promise<Admission | undefined> {
    const account = accountOf(send.principal);
    if (this.#worker.reserve(this.#handler, account)) return this.#commitTask(send, true);

    // A repeat adds no load, so it is answered even when the backlog is full.
    return (
      (await this.#original(send.key)) ??
      this.#backlog.admit(account, () => this.#commitTask(send, false))
    );
  }

  async #commitTask(send: Send, hasSlot: boolean): Promise<Admission | undefined> {
    const { committer, feeds } = this.#core;
    const { method, trace, envelope } = send.arrival;
    const task = this.#newTask(send);
    const { span, stored } = anchor(method, task, trace, { "a2a.method.name": method });
    task.trace = stored;
    const ids = { taskId: task.id, contextId: task.contextId };
    const input: Message = Object.assign({}, send.request.message, ids);
    const checkpoints = this.#handler.keep?.(send.request, envelope) ?? requestOf(send);

    const events = [submittedEvent(task, input)];
    if (hasSlot) events.push(statusEvent(task, "TASK_STATE_WORKING", task.createdAt));
    const schedule = hasSlot ? this.#worker.hold : undefined;
    const webhook = send.arrival.webhook?.(task.id);
    if (webhook) webhook.traceparent = traceHeaders(task).traceparent ?? null;
    const write: Write = {
      create: task,
      events,
      checkpoints,
      schedule,
      sendKey: send.key,
      webhook,
    };

    const subscription = feeds.subscribe(task.id, 0);
    let isCreated = false;
    try {
      const outcome = await committer.commit(task, () => write);
      if (outcome.kind === "duplicate") return undefined;
      if (outcome.kind === "refused") throw new ProtocolError("INTERNAL", "The task id is taken");
      isCreated = true;
      span.end();
    } finally {
      if (!isCreated) subscription.close();
      if (!isCreated && hasSlot) this.#worker.unreserve(this.#handler, accountOf(task));
    }

    if (hasSlot) this.#worker.run(this.#handler, task, { input, checkpoints });
    else this.#worker.enqueued(this.#handler);
    if (task.deadlineAt !== null) this.#endings.expect(task.deadlineAt);
    return { kind: "task", task: { id: task.id, generation: 1 }, subscription };
  }

  #newTask({ id, principal, request, contextId }: Send): NewTask {
    const { agent, revision, deadlineMs, partialArtifacts } = this.#handler;
    const createdAt = this.#core.clock.now();
    const inherited = lineageOf(request.message).deadline;
    const deadlineAt = Math.min(
      createdAt + (deadlineMs ?? Infinity),
      inherited ? Math.max(Date.parse(inherited), createdAt) : Infinity,
    );
    return {
      id,
      agent,
      revision,
      owner: principal.owner,
      network: principal.network ?? null,
      caller: JSON.stringify(principal.caller),
      contextId,
      createdAt,
      deadlineAt: deadlineAt === Infinity ? null : deadlineAt,
      partialArtifacts,
    };
  }

  /** What the first send with this key came to. */
  async #original(key: string | undefined): Promise<Admission | undefined> {
    const { store } = this.#core;
    const send = await findSend(this.#core, key);
    if (!send) return undefined;

    if (send.kind === "task") {
      const task = await store.tasks.get(send.targetId);
      if (task) return { kind: "task", task };
    } else {
      const row = await store.sends.reply(send.targetId);
      if (row) return { kind: "reply", message: exchangeIn(row).reply };
    }
    throw taskNotFound(send.targetId);
  }
}

/** What came beside the first message, for every run of its task. */
function requestOf({ request: { metadata }, arrival: { activated } }: Send): Opening[] {
  const extensions = activated.length > 0 ? [...activated] : undefined;
  return metadata || extensions ? [{ kind: "request", metadata: metadata ?? {}, extensions }] : [];
}
