import type { z } from "zod";
import type { AgentInterface } from "../protocol/card.ts";
import { type CardReading, readCard } from "../protocol/card-defects.ts";
import { explain } from "../protocol/errors.ts";
import { REPLAY_EXTENSION } from "../protocol/extensions.ts";
import {
  type ListPushConfigsRequest,
  listTasksRequest,
  pushConfig,
  type SupplyCredentialRequest,
} from "../protocol/requests.ts";
import * as responses from "../protocol/responses.ts";
import { read } from "../protocol/spelling.ts";
import type {
  CancelTaskRequest,
  GetTaskRequest,
  ListTasksRequest,
  ListTasksResponse,
  Metadata,
  SendMessageRequest,
  SendMessageResponse,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
} from "../protocol/types.ts";
import { ClientError, hasCode, invalidResponse } from "./errors.ts";
import { exchange } from "./http/exchange.ts";
import type { Http } from "./http/http.ts";
import { restRequest } from "./http/rest.ts";
import {
  mapBatches,
  type StreamMethod,
  type Transport,
  type TransportCall,
  type UnaryMethod,
  type Witness,
} from "./transport.ts";

export interface CallOptions {
  signal?: AbortSignal;
  /** For the agent, wherever its card says it is: `traceparent`, say. Not for secrets. */
  headers?: Record<string, string>;
}

export interface PushConfigKey {
  taskId: string;
  id: string;
}

/** Events, as many at a time as have arrived. An empty batch is a heartbeat. */
export type EventBatches = AsyncGenerator<StreamResponse[]>;

/**
 * The A2A methods, each made exactly once. Nothing is retried or remembered. What comes back is
 * in the strict spelling, and is about the task that was asked for.
 */
export class Calls {
  readonly #endpoint: AgentInterface;
  readonly #transport: Transport;
  readonly #http: Http;
  readonly #witness: Witness | undefined;

  constructor(endpoint: AgentInterface, transport: Transport, http: Http, witness?: Witness) {
    this.#endpoint = endpoint;
    this.#transport = transport;
    this.#http = http;
    this.#witness = witness;
  }

  /** @internal */
  witnessedBy(witness: Witness): Calls {
    return new Calls(this.#endpoint, this.#transport, this.#http, witness);
  }

  async sendMessage(
    request: SendMessageRequest,
    options?: CallOptions,
  ): Promise<SendMessageResponse> {
    const call = this.#prepare(options, this.#http.settings.sendTimeout);
    const result = await this.#transport
      .call("SendMessage", this.#addressed(request), call)
      .catch((error) => {
        throw hasCode(error, "METHOD_NOT_FOUND") ? this.#mismatch(error) : error;
      });

    const response = understood(responses.readEvent, result);
    requireTask(request.message.taskId, taskIdOf(response));
    if ("task" in response || "message" in response) return response;
    throw invalidResponse("a send was answered with neither a task nor a message");
  }

  sendStreamingMessage(request: SendMessageRequest, options?: CallOptions): EventBatches {
    const call = this.#prepare(options, this.#http.settings.sendTimeout);
    return this.#stream("SendStreamingMessage", request, call, request.message.taskId);
  }

  /** `after` is the generation to resume from, for an agent that has the replay extension. */
  subscribeToTask(
    { id, after }: { id: string; after?: number },
    options?: CallOptions,
  ): EventBatches {
    const replay = after === undefined ? [] : [REPLAY_EXTENSION];
    const call = this.#prepare(options, this.#http.settings.idleTimeout, replay);
    if (after !== undefined) call.headers["last-event-id"] = `${after}`;
    return this.#stream("SubscribeToTask", { id }, call, id);
  }

  getTask(request: GetTaskRequest, options?: CallOptions): Promise<Task> {
    return this.#task("GetTask", request, options);
  }

  cancelTask(request: CancelTaskRequest, options?: CallOptions): Promise<Task> {
    return this.#task("CancelTask", request, options);
  }

  /** The filter is sent in the strict spelling: a time, above all, in UTC (§5.6.1). */
  async listTasks(request: ListTasksRequest, options?: CallOptions): Promise<ListTasksResponse> {
    return this.#read(responses.taskPage, "ListTasks", read(listTasksRequest, request), options);
  }

  createPushConfig(
    config: TaskPushNotificationConfig & { taskId: string },
    options?: CallOptions,
  ): Promise<TaskPushNotificationConfig> {
    return this.#read(pushConfig, "CreateTaskPushNotificationConfig", config, options);
  }

  getPushConfig(key: PushConfigKey, options?: CallOptions): Promise<TaskPushNotificationConfig> {
    return this.#read(pushConfig, "GetTaskPushNotificationConfig", key, options);
  }

  listPushConfigs(
    query: ListPushConfigsRequest,
    options?: CallOptions,
  ): Promise<responses.PushConfigPage> {
    return this.#read(responses.pushConfigPage, "ListTaskPushNotificationConfigs", query, options);
  }

  async deletePushConfig(key: PushConfigKey, options?: CallOptions): Promise<void> {
    await this.#call("DeleteTaskPushNotificationConfig", key, options);
  }

  /** `raw` is the card as it was served, which is what its signatures are over. */
  async getExtendedCard(options?: CallOptions): Promise<CardReading & { raw: unknown }> {
    const raw = await this.#call("GetExtendedAgentCard", {}, options);
    const reading = readCard(raw);
    if (!reading) throw invalidResponse("it is not an agent card");
    return { ...reading, raw };
  }

  /** Longhaul's way to meet AUTH_REQUIRED. It is plain HTTP on every binding. */
  async supplyCredential(request: SupplyCredentialRequest, options?: CallOptions): Promise<void> {
    const route = ["POST", "/tasks/{id}/credentials/{name}"] as const;
    const post = restRequest(this.#transport.httpUrl ?? this.#endpoint.url, route, { ...request });
    if (!this.#http.trusts(post.url)) {
      throw new ClientError("UNTRUSTED_ORIGIN", `The credential would go to ${post.url.origin}`, {
        hint: "That is not the origin that was connected to; if it is right, add it to trustedOrigins",
      });
    }
    await exchange(this.#http, post, this.#prepare(options));
  }

  async #task(method: UnaryMethod, request: { id: string }, options?: CallOptions): Promise<Task> {
    const task = await this.#read(responses.task, method, request, options);
    requireTask(request.id, task.id);
    return task;
  }

  async #read<T>(
    schema: z.ZodType<T>,
    method: UnaryMethod,
    params: object,
    options?: CallOptions,
  ): Promise<T> {
    return understood((json) => read(schema, json), await this.#call(method, params, options));
  }

  #call(method: UnaryMethod, params: object, options?: CallOptions): Promise<unknown> {
    return this.#transport.call(method, this.#addressed(params), this.#prepare(options));
  }

  #stream(method: StreamMethod, params: object, call: TransportCall, id?: string): EventBatches {
    let taskId = id;
    return mapBatches(this.#transport.stream(method, this.#addressed(params), call), (json) => {
      const event = understood(responses.readEvent, json);
      taskId ??= taskIdOf(event);
      requireTask(taskId, taskIdOf(event));
      return event;
    });
  }

  #addressed(params: object): Metadata {
    return { ...params, tenant: this.#endpoint.tenant };
  }

  #prepare(
    options: CallOptions = {},
    timeout: number = this.#http.settings.requestTimeout,
    more: string[] = [],
  ): TransportCall {
    const headers: Record<string, string> = { "a2a-version": this.#endpoint.protocolVersion };
    const extensions = [...(this.#http.settings.extensions ?? []), ...more];
    for (const [name, value] of Object.entries(options.headers ?? {})) {
      if (name.toLowerCase() === "a2a-extensions") extensions.push(value);
      else headers[name.toLowerCase()] = value;
    }
    if (extensions.length > 0) headers["a2a-extensions"] = extensions.join();
    return { headers, timeout, signal: options.signal, witness: this.#witness };
  }

  #mismatch(cause: Error): ClientError {
    const { protocolBinding, protocolVersion } = this.#endpoint;
    const claim = `The card offers A2A ${protocolVersion} over ${protocolBinding}`;
    return new ClientError("VERSION_MISMATCH", `${claim}, but SendMessage is not served there`, {
      hint: "The agent may speak an older version than its card says, or at another URL",
      cause,
    });
  }
}

export function understood<T>(reader: (json: unknown) => T, json: unknown): T {
  try {
    return reader(json);
  } catch (error) {
    throw invalidResponse(explain(error).replace(/^Invalid (params:)? ?/, ""), error);
  }
}

function taskIdOf(event: StreamResponse): string | undefined {
  if ("artifactUpdate" in event) return event.artifactUpdate.taskId;
  if ("statusUpdate" in event) return event.statusUpdate.taskId;
  return "task" in event ? event.task.id : event.message.taskId;
}

function requireTask(expected: string | undefined, found: string | undefined): void {
  if (expected && found && found !== expected) {
    throw invalidResponse(`it is about task ${found}, and not ${expected}`);
  }
}
