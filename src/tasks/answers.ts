import { invalidField, ProtocolError, REDACTED, taskNotFound } from "../protocol/errors.ts";
import { ANSWER_KEY, QUESTION_KEY } from "../protocol/extensions.ts";
import type { SupplyCredentialRequest } from "../protocol/requests.ts";
import { isTerminal } from "../protocol/states.ts";
import type { Message, SendMessageRequest } from "../protocol/types.ts";
import { isUuid } from "../protocol/uuid.ts";
import type { NewWebhook, TaskRow } from "../store/rows.ts";
import { type Caller, findTask, type Principal } from "./caller.ts";
import { secretPlace } from "./checkpoints.ts";
import type { Write } from "./committer.ts";
import type { Core } from "./core.ts";
import { findSend, sendKey } from "./deduplication.ts";
import { statusEvent } from "./events.ts";
import type { Envelope, Handler } from "./handler.ts";
import { type OpenQuestion, openQuestion } from "./question.ts";
import { readPast, type TaskAt } from "./reading.ts";
import type { Worker } from "./worker.ts";

/** On an answer that is not from the task's own caller: an `Answerer`. Only the server sets it. */
export const ANSWERER_KEY: string = "urn:longhaul:answered-by";

export type Answerer = Pick<Caller, "id" | "scheme">;

/** A message that names a task, and what came with it. */
export interface Reply {
  principal: Principal;
  request: SendMessageRequest;
  envelope: Envelope;
  webhook?: NewWebhook;
}

/** What an answer commits, and the form of it that the history shows. */
type Answer = Pick<Write, "checkpoints" | "secret" | "sendKey" | "webhook"> & { shown?: Message };

/**
 * Settles questions. An answer commits only if the question that was open when it arrived is
 * still open, so of an answer, a timeout and a cancel exactly one wins.
 */
export class Answers {
  readonly #core: Core;
  readonly #worker: Worker;

  constructor(core: Core, worker: Worker) {
    this.#core = core;
    this.#worker = worker;
  }

  /** `task` is as it was when the sender was found to be allowed to answer it. */
  async answer(handler: Handler, task: TaskRow, reply: Reply): Promise<TaskAt> {
    const { principal, request, envelope, webhook } = reply;
    const { contextId = task.contextId } = request.message;
    const message: Message = attributed({ ...request.message, contextId }, task, principal);
    if (contextId !== task.contextId) {
      throw invalidField("message.contextId", `is not the context of task ${task.id}`);
    }

    // Looked up after the task was read: a twin that commits later than that fails our condition.
    const key = sendKey(this.#core, handler, principal, request);
    if (!(await findSend(this.#core, key))) {
      const question = this.#answerable(task, message.metadata?.[QUESTION_KEY]);
      const isSecret = question.operation === "authorize";
      if (isSecret && task.owner !== principal.owner) {
        throw refusal(task, `Only the task's own caller can authorize "${question.name}"`);
      }

      const answer = await this.#read(task, question, message);
      // Metadata beside an authorization may hold a token.
      const sent = isSecret ? { ...request, metadata: undefined } : request;
      const checkpoints = [
        ...(answer.checkpoints ?? []),
        ...(handler.keep?.(sent, envelope) ?? []),
      ];
      const settled = await this.#settle(task, { ...answer, checkpoints, sendKey: key, webhook });
      if (settled) return settled;
      if (!(await findSend(this.#core, key))) throw noLongerOpen(task, question.name);
    }

    const current = await this.#core.store.tasks.get(task.id);
    if (!current) throw taskNotFound(task.id);
    // With a hard-coded id, this may be a new "yes" to a new question. Guessing either way is unsafe.
    if (current.question !== null && !isUuid(message.messageId)) {
      const hint = "To answer the question that is open now, use a new messageId";
      throw invalidField("message.messageId", "has already answered an earlier question", hint);
    }
    return current;
  }

  async supplyCredential(
    agent: string,
    principal: Principal,
    { id, name, credential }: SupplyCredentialRequest,
  ): Promise<TaskAt> {
    const task = await findTask(this.#core, principal, agent, id);
    if (this.#answerable(task, name).operation !== "authorize") {
      throw refusal(task, `"${name}" is a question, not a request for a credential`);
    }

    const settled = await this.#settle(task, this.#sealed(task, name, "credential", credential));
    if (!settled) throw noLongerOpen(task, name);
    return settled;
  }

  /** The open question, provided that it is the one that the sender meant. */
  #answerable(task: TaskRow, meant: unknown): OpenQuestion {
    if (isTerminal(task.state)) {
      const hint = "To continue the conversation, send the contextId without a taskId";
      throw refusal(task, `Task ${task.id} has ended as ${task.state}`, hint);
    }

    const question = openQuestion(task);
    if (!question) throw refusal(task, `Task ${task.id} is not waiting for an answer`);
    if (typeof meant === "string" && meant !== question.name) throw noLongerOpen(task, meant);
    // Its timeout may not have been recorded yet, but a late approval is not an approval.
    if (question.expiresAt <= this.#core.clock.now()) throw noLongerOpen(task, question.name);
    return question;
  }

  async #read(task: TaskRow, question: OpenQuestion, message: Message): Promise<Answer> {
    const { operation, name } = question;
    if (operation === "authorize") {
      // People paste tokens into such a message, so it is kept like one.
      const { messageId, role, taskId, contextId } = message;
      const shown: Message = { messageId, role, taskId, contextId, parts: [{ text: REDACTED }] };
      return { ...this.#sealed(task, name, "message", JSON.stringify(message)), shown };
    }

    const value = question.hasSchema ? await this.#check(task, name, message) : undefined;
    const shown = { ...message, parts: await this.#core.files.absorb(task.id, message.parts) };
    return { checkpoints: [{ kind: "answer", operation, name, message: shown, value }], shown };
  }

  async #check(task: TaskRow, name: string, message: Message): Promise<string | undefined> {
    const handler = this.#worker.handlerOf(task);
    if (handler) return handler.checkAnswer(task, await readPast(this.#core, task), name, message);

    const problem = `The answer must be checked by revision "${task.revision}" of the agent`;
    throw new ProtocolError("UNAVAILABLE", `${problem}, which this node does not serve`, {
      taskId: task.id,
    });
  }

  #sealed(task: TaskRow, name: string, form: "credential" | "message", secret: string): Answer {
    return {
      checkpoints: [{ kind: "secret", operation: "authorize", name, form }],
      secret: { name, sealed: this.#core.vault.seal(secretPlace(task.id, name), secret) },
    };
  }

  async #settle(task: TaskRow, { shown, ...answer }: Answer): Promise<TaskAt | undefined> {
    const { committer, clock } = this.#core;
    const metadata = shown && { [ANSWER_KEY]: shown };
    const outcome = await committer.commit(task, () => ({
      ...answer,
      ifQuestion: task.question as string,
      events: [statusEvent(task, "TASK_STATE_WORKING", clock.now(), { metadata })],
      schedule: { kind: "wake" },
      progressed: true,
    }));
    if (outcome.kind !== "applied") return undefined;

    this.#worker.leaseOf(task.id)?.notice();
    this.#worker.wake();
    return { id: task.id, generation: outcome.generation };
  }
}

/** Names the sender of an answer, unless the task is theirs. What they say of that is dropped. */
function attributed(message: Message, task: TaskRow, principal: Principal): Message {
  const isOwner = task.owner === principal.owner && !principal.isOperator;
  if (isOwner && message.metadata?.[ANSWERER_KEY] === undefined) return message;

  const { [ANSWERER_KEY]: _, ...metadata } = message.metadata ?? {};
  const { id, scheme } = principal.caller;
  if (!isOwner) metadata[ANSWERER_KEY] = { id, scheme } satisfies Answerer;
  return { ...message, metadata };
}

function refusal(task: TaskRow, message: string, hint?: string): ProtocolError {
  return new ProtocolError("UNSUPPORTED_OPERATION", message, { taskId: task.id, hint });
}

function noLongerOpen(task: TaskRow, name: string): ProtocolError {
  const hint = "It was answered or it expired; read the task again";
  return refusal(task, `The question "${name}" is not open`, hint);
}
