import { randomUUID } from "node:crypto";
import { MIRRORS, note, type Stop } from "../../delegation/hop.ts";
import { PROTOCOL_VERSION } from "../../protocol/card.ts";
import { ProtocolError } from "../../protocol/errors.ts";
import { generationOf, QUESTION_KEY } from "../../protocol/extensions.ts";
import type { Message } from "../../protocol/types.ts";
import type { Webhooks } from "../../push/operations.ts";
import type { ActionRow, TaskRow } from "../../store/rows.ts";
import type { Principal } from "../../tasks/caller.ts";
import { newId } from "../../tasks/ids.ts";
import type { TaskAt } from "../../tasks/reading.ts";
import type { Runtime } from "../../tasks/runtime.ts";
import type { Call } from "../call.ts";
import type { Inspector } from "../inspector/inspector.ts";
import type { Service } from "../service.ts";
import { OPERATOR } from "./access.ts";
import type {
  Acted,
  Action,
  AnswerAction,
  CancelAction,
  CredentialAction,
  RedriveAction,
  Redriven,
  RetryAction,
  SendAction,
  Sent,
} from "./api.ts";
import { retry, retryIdOf } from "./retry.ts";

/** One request of an operator. */
export interface Actor {
  name: string;
  onClose: Call["onClose"];
}

/** What an operator can do, to any caller's task. */
export class Actions {
  readonly #runtime: Runtime;
  readonly #services: ReadonlyMap<string, Service>;
  readonly #webhooks: Webhooks;
  readonly #inspector: Inspector | undefined;

  constructor(
    runtime: Runtime,
    services: ReadonlyMap<string, Service>,
    webhooks: Webhooks,
    inspector: Inspector | undefined,
  ) {
    this.#inspector = inspector;
    this.#runtime = runtime;
    this.#services = services;
    this.#webhooks = webhooks;
  }

  async send(
    actor: Actor,
    agent: string,
    message: SendAction,
    metadata?: Message["metadata"],
  ): Promise<Sent> {
    const sent = await this.#message(actor, agent, "", message, metadata);
    if ("taskId" in sent) await this.#record(actor, sent.taskId, "send", undefined, async () => {});
    return sent;
  }

  answer(actor: Actor, task: TaskRow, { question, parts }: AnswerAction): Promise<Sent> {
    const message = { taskId: task.id, parts, metadata: { [QUESTION_KEY]: question } };
    return this.#record(actor, task.id, "answer", question, () =>
      this.#message(actor, task.agent, task.owner, message),
    );
  }

  credential(
    actor: Actor,
    task: TaskRow,
    { question, credential }: CredentialAction,
  ): Promise<Acted> {
    const { id, agent, owner } = task;
    const request = { id, name: question, credential };
    return this.#record(actor, id, "credential", question, () =>
      this.#runtime.answers.supplyCredential(agent, actingFor(owner), request).then(acted),
    );
  }

  cancel(actor: Actor, task: TaskRow, { reason }: CancelAction): Promise<Acted> {
    return this.#record(actor, task.id, "cancel", reason, async () => {
      if (await this.#inspector?.cancel(task)) return acted(task);

      const { endings, signals } = this.#runtime;
      // To end a mirror would leave its child running, and its parent waiting.
      const stop: Stop = {
        kind: "stop",
        verdict: "canceled",
        by: actor.name,
        reason: reason || "No reason was given",
      };
      const told = task.agent === MIRRORS.agent && (await signals.send(task, [note(stop)]));
      if (told && told.kind === "applied") return acted(task);
      return acted(await endings.cancel(task, actor.name, reason));
    });
  }

  retry(actor: Actor, task: TaskRow, choice: RetryAction): Promise<Acted> {
    return this.#record(actor, task.id, "retry", retryIdOf(task.id), () =>
      retry(this.#runtime, task, choice).then(acted),
    );
  }

  redrive(actor: Actor, task: TaskRow, { webhookId }: RedriveAction): Promise<Redriven> {
    return this.#record(actor, task.id, "redrive", webhookId, async () => ({
      count: await this.#webhooks.redrive({ taskId: task.id, id: webhookId }),
    }));
  }

  /** The record comes first, so that no crash leaves an action without one. A refusal takes it back. */
  async #record<T>(
    actor: Actor,
    taskId: string,
    action: Action,
    detail: string | undefined,
    act: () => Promise<T>,
  ): Promise<T> {
    const { store, clock, log } = this.#runtime.core;
    const [operator, createdAt] = [actor.name, clock.now()];
    const json = detail ? JSON.stringify(detail) : null;
    const row: ActionRow = {
      taskId,
      id: newId(createdAt),
      createdAt,
      action,
      operator,
      detail: json,
    };
    await store.actions.add(row);

    try {
      const result = await act();
      log.info({ taskId, action, operator }, "operator action");
      return result;
    } catch (error) {
      if (error instanceof ProtocolError && !error.retryable) await store.actions.remove(row);
      throw error;
    }
  }

  /** By the service, so that it meets every check that a caller's message does. */
  async #message(
    { onClose }: Actor,
    agent: string,
    owner: string,
    fields: Partial<Message>,
    metadata?: Message["metadata"],
  ): Promise<Sent> {
    const service = this.#services.get(agent);
    if (!service) {
      throw new ProtocolError(
        "METHOD_NOT_FOUND",
        `This node serves no agent named "${agent.slice(0, 100)}"`,
      );
    }

    const message = { ...fields, messageId: fields.messageId ?? randomUUID(), role: "ROLE_USER" };
    const result = await service.sendMessage(
      { message, metadata, configuration: { returnImmediately: true } },
      {
        principal: actingFor(owner),
        version: PROTOCOL_VERSION,
        extensions:
          service.agent.extensions?.flatMap(({ uri, required }) => (required ? uri : [])) ?? [],
        baseUrl: "",
        activate: () => {},
        cursor: undefined,
        trace: {},
        // What an operator sees has not reached the caller.
        onDelivered: () => {},
        onClose,
      },
    );
    return "task" in result
      ? { taskId: result.task.id, generation: generationOf(result.task) ?? 1 }
      : result;
  }
}

function actingFor(owner: string): Principal {
  return { caller: { id: OPERATOR }, owner, isStranger: false, isOperator: true };
}

function acted({ id, generation }: TaskAt): Acted {
  return { taskId: id, generation };
}
