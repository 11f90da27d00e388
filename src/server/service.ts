import type { z } from "zod";
import type { AgentSettings } from "../agent/define.ts";
import type { AgentCard } from "../protocol/card.ts";
import { invalidField, ProtocolError } from "../protocol/errors.ts";
import { limitHistory } from "../protocol/reducer.ts";
import * as requests from "../protocol/requests.ts";
import { isRecord, read } from "../protocol/spelling.ts";
import { isTerminal } from "../protocol/states.ts";
import type {
  ListTasksResponse,
  SendMessageRequest,
  SendMessageResponse,
  Task,
  TaskPushNotificationConfig,
} from "../protocol/types.ts";
import type { ConfigPage, Configs } from "../push/configs.ts";
import type { TaskRow } from "../store/rows.ts";
import { findTask, inTenant } from "../tasks/caller.ts";
import type { Handler } from "../tasks/handler.ts";
import type { Admission, Intake } from "../tasks/intake.ts";
import { listTasks } from "../tasks/listing.ts";
import type { TaskAt } from "../tasks/reading.ts";
import { type Runtime, shuttingDown } from "../tasks/runtime.ts";
import { traceHeaders } from "../tasks/tracing.ts";
import type { Auth } from "./auth/auth.ts";
import type { TaskAction } from "./auth/policy.ts";
import type { Hold } from "./auth/unsent.ts";
import { awaitBareReply } from "./bare-reply.ts";
import type { Call } from "./call.ts";
import type { Cards } from "./cards.ts";
import { EventStream, endsSend, wireEvent } from "./event-stream.ts";
import {
  activeExtensions,
  requireExtensions,
  requireInputModes,
  requireSize,
} from "./requirements.ts";
import { Streams, snapshotOf } from "./streams.ts";

/** What the services of one server share. */
export interface ServiceParts {
  runtime: Runtime;
  configs: Configs;
  auth: Auth;
  cards: Cards;
}

/** What a send came to, and the call as it goes on from there. */
type Admitted = Admission & { call: Call };

/** One agent's A2A operations. Bindings only carry parameters to it and results back. */
export class Service {
  readonly agent: AgentSettings;
  /** For a binding that translates parts, which should not begin on more than this. */
  readonly maxParts: number;
  readonly #runtime: Runtime;
  readonly #configs: Configs;
  readonly #auth: Auth;
  readonly #cards: Cards;
  readonly #handler: Handler;
  readonly #intake: Intake;
  readonly #streams: Streams;
  readonly #sendRequest: z.ZodType<SendMessageRequest>;

  constructor(
    { runtime, configs, auth, cards }: ServiceParts,
    agent: AgentSettings,
    handler: Handler,
  ) {
    this.agent = agent;
    this.maxParts = runtime.core.limits.messageParts;
    this.#runtime = runtime;
    this.#configs = configs;
    this.#auth = auth;
    this.#cards = cards;
    this.#handler = handler;
    this.#intake = runtime.intake(handler);
    this.#streams = new Streams(runtime);
    this.#sendRequest = requests.sendMessageRequest(this.maxParts);
  }

  sendMessage(params: unknown, arrived: Call): Promise<SendMessageResponse> {
    return this.#send("SendMessage", params, arrived, async (sent, configuration) => {
      if (sent.kind === "reply") return { message: sent.message };
      const isAwaited = !configuration?.returnImmediately;
      const task = await this.#streams.resultOfSend(sent, this.#hold(sent.call), isAwaited);
      return { task: limitHistory(task, configuration?.historyLength) };
    });
  }

  sendStreamingMessage(params: unknown, arrived: Call): Promise<EventStream> {
    return this.#send("SendStreamingMessage", params, arrived, (sent, configuration) => {
      if (sent.kind === "reply") return new EventStream([wireEvent({ message: sent.message })]);
      return this.#streams.ofSend(sent, this.#hold(sent.call), {
        endsAt: endsSend,
        historyLength: configuration?.historyLength,
        expiresAt: sent.call.principal.expiresAt,
      });
    });
  }

  async subscribeToTask(params: unknown, arrived: Call): Promise<EventStream> {
    const call = this.#enter(params, arrived);
    const task = await this.#find(read(requests.subscribeToTaskRequest, params).id, call, "read");
    return this.#streams.ofSubscriber(task, about(task, call), this.#hold(call));
  }

  async getTask(params: unknown, arrived: Call): Promise<Task> {
    const call = this.#enter(params, arrived);
    const { id, historyLength } = read(requests.getTaskRequest, params);
    const task = await this.#find(id, call, "read");
    return this.#delivered(await this.#snapshot(task, call, historyLength), about(task, call));
  }

  async listTasks(
    params: unknown,
    arrived: Call,
    canTurnPages: boolean = true,
  ): Promise<ListTasksResponse> {
    const call = this.#enter(params, arrived);
    const request = read(requests.listTasksRequest, params);
    const { isStranger, owner } = call.principal;
    const scope = isStranger ? undefined : { owner, agent: this.agent.name };
    const reader = { store: this.#runtime.core.store, allowance: this.#hold(call) };
    const page = await listTasks(reader, scope, request, canTurnPages);
    if (request.includeArtifacts) for (const task of page.tasks) this.#delivered(task, call);
    return page;
  }

  async cancelTask(params: unknown, arrived: Call): Promise<Task> {
    const call = this.#enter(params, arrived);
    const { id, metadata } = read(requests.cancelTaskRequest, params);
    const reason = typeof metadata?.reason === "string" ? metadata.reason : undefined;
    const task = await this.#find(id, call, "cancel");
    const cancelled = await this.#runtime.endings.cancel(task, call.principal.caller.id, reason);
    return this.#delivered(await this.#snapshot(cancelled, call), about(task, call));
  }

  async supplyCredential(params: unknown, arrived: Call): Promise<Task> {
    const call = this.#enter(params, arrived);
    const request = read(requests.supplyCredentialRequest, params);
    const { answers } = this.#runtime;
    const task = await answers.supplyCredential(this.agent.name, call.principal, request);
    return this.#snapshot(task, call);
  }

  async createPushConfig(params: unknown, arrived: Call): Promise<TaskPushNotificationConfig> {
    const call = this.#enter(params, arrived);
    const config = read(requests.pushConfig, params);
    if (!config.taskId) throw invalidField("taskId", "is required");
    const task = await this.#find(config.taskId, call);
    return this.#configs.create(task.id, config, {
      traceparent: traceHeaders(task).traceparent,
      version: call.version,
    });
  }

  async getPushConfig(params: unknown, arrived: Call): Promise<TaskPushNotificationConfig> {
    const call = this.#enter(params, arrived);
    const { taskId, id } = read(requests.pushConfigRequest, params);
    await this.#find(taskId, call);
    return this.#configs.get(taskId, id);
  }

  async listPushConfigs(params: unknown, arrived: Call): Promise<ConfigPage> {
    const call = this.#enter(params, arrived);
    const request = read(requests.listPushConfigsRequest, params);
    await this.#find(request.taskId, call);
    return this.#configs.list(request);
  }

  async deletePushConfig(params: unknown, arrived: Call): Promise<object> {
    const call = this.#enter(params, arrived);
    const { taskId, id } = read(requests.pushConfigRequest, params);
    await this.#find(taskId, call);
    await this.#configs.delete(taskId, id);
    return {};
  }

  async getExtendedCard(params: unknown, arrived: Call): Promise<AgentCard> {
    return this.#cards.extendedCard(this.agent, this.#enter(params, arrived), this.#auth.signer);
  }

  /** What every operation starts with: it names the extensions in force, and enters the tenant. */
  #enter(params: unknown, call: Call): Call {
    const active = activeExtensions(this.agent, call.extensions);
    if (active.length > 0) call.activate(active);

    if (!isRecord(params) || (params.tenant ?? "") === "") return call;
    const { tenant } = read(requests.tenantRequest, params);
    return { ...call, principal: inTenant(call.principal, tenant) };
  }

  async #send<T>(
    method: string,
    params: unknown,
    arrived: Call,
    respond: (sent: Admitted, configuration: SendMessageRequest["configuration"]) => T | Promise<T>,
  ): Promise<T> {
    const call = this.#enter(params, arrived);
    const request = read(this.#sendRequest, params);
    const sent = await this.#admit(method, request, call);
    if (sent.kind === "reply") return respond(sent, request.configuration);

    try {
      const mayBeBare = this.#handler.mayTurnOutBare && !request.message.taskId;
      return await respond(mayBeBare ? await this.#bareReplyOr(sent) : sent, request.configuration);
    } catch (error) {
      // An outage that named no task would pass for a refusal, and the work might be sent elsewhere.
      if (!(error instanceof ProtocolError && error.retryable)) throw error;
      const { code, message, hint } = error;
      throw new ProtocolError(code, message, { hint, cause: error, taskId: sent.task.id });
    }
  }

  async #admit(method: string, request: SendMessageRequest, call: Call): Promise<Admitted> {
    if (this.#runtime.isStopping) throw shuttingDown();
    requireExtensions(this.agent, call.extensions);
    requireSize(this.#runtime.core.limits, request.message);
    this.#runtime.core.files.refuseExpired(request.message.parts);

    const { taskId } = request.message;
    const config = request.configuration?.taskPushNotificationConfig;
    // Found first, so that nobody learns how many webhooks another caller's task has. Those are
    // its owner's alone, and so is an answer that brings one.
    const known = taskId
      ? await this.#find(taskId, call, config ? undefined : "answer")
      : undefined;
    const webhook =
      config &&
      (await this.#configs.inline(taskId, config, {
        traceparent: traceHeaders(known ?? {}).traceparent,
        version: call.version,
      }));

    const { principal } = call;
    if (known) {
      const reply = { principal, request, envelope: call, webhook: webhook?.(known.id) };
      const task = await this.#runtime.answers.answer(this.#handler, known, reply);
      return { kind: "task", task, call: about(known, call) };
    }

    requireInputModes(this.agent, request.message);
    const hangUp = (): AbortSignal => {
      const controller = new AbortController();
      call.onClose(() => controller.abort());
      return controller.signal;
    };
    const admission = await this.#intake.admit(principal, request, {
      method,
      trace: call.trace,
      hangUp,
      webhook,
      envelope: call,
      activated: activeExtensions(this.agent, call.extensions),
      liveTaskLimit: this.#auth.liveTaskLimit(principal),
    });
    return { call, ...admission };
  }

  async #bareReplyOr(sent: Admitted & { kind: "task" }): Promise<Admitted> {
    const { call, task, subscription } = sent;
    call.onClose(() => subscription?.close());
    const message = await awaitBareReply(this.#runtime.core, sent);
    if (!message) return sent;
    call.onDelivered(() => this.#runtime.retention.received(task.id));
    return { kind: "reply", message, call };
  }

  #hold(call: Call): Hold {
    return this.#auth.occupancy.hold(call);
  }

  #snapshot(at: TaskAt, call: Call, historyLength?: number): Promise<Task> {
    return snapshotOf(this.#runtime.core, this.#hold(call), at, historyLength);
  }

  /** Retention waits until a caller has been sent the finished task. */
  #delivered(task: Task, call: Call): Task {
    if (isTerminal(task.status.state))
      call.onDelivered(() => this.#runtime.retention.received(task.id));
    return task;
  }

  /** With no action, only the task's own caller finds it. */
  #find(id: string, { principal }: Call, action?: TaskAction): Promise<TaskRow> {
    const sharing = action && this.#auth.sharing(principal, action);
    return findTask(this.#runtime.core, principal, this.agent.name, id, sharing);
  }
}

/** What anyone else is sent has not reached the task's own caller, so retention must not count it. */
function about(task: TaskRow, call: Call): Call {
  return task.owner === call.principal.owner ? call : { ...call, onDelivered: () => {} };
}
