/** What a binding must do for the client to speak it. Nothing above this knows which one it is. */

import type { AgentInterface } from "../protocol/card.ts";
import type { Metadata } from "../protocol/types.ts";
import type { Discovery } from "./discovery.ts";
import type { Http } from "./http/http.ts";

export type StreamMethod = "SendStreamingMessage" | "SubscribeToTask";

export type UnaryMethod =
  | "SendMessage"
  | "GetTask"
  | "ListTasks"
  | "CancelTask"
  | "CreateTaskPushNotificationConfig"
  | "GetTaskPushNotificationConfig"
  | "ListTaskPushNotificationConfigs"
  | "DeleteTaskPushNotificationConfig"
  | "GetExtendedAgentCard";

export interface TransportCall {
  /** The service parameters (§3.2.6), in lower case. Credentials are not among them. */
  headers: Record<string, string>;
  /** Milliseconds to wait for the answer, or for a send's first event. */
  timeout: number;
  signal: AbortSignal | undefined;
  witness?: Witness;
}

/** Is shown the headers that carry a request's credentials. The request waits for it. */
export type Witness = (credentials: Record<string, string>) => Promise<void> | undefined;

/**
 * Carries A2A 1.0 JSON to an agent and back, once: it neither retries nor validates. It throws
 * `RemoteError` for a refusal, UNREACHABLE if the request cannot have arrived, and CONNECTION_LOST
 * or NO_RESPONSE if it may have.
 */
export interface Transport {
  /** Whether it sends the caller's credentials, where that does not follow from an HTTP origin. */
  readonly isTrusted?: boolean;
  /** Where the agent takes plain HTTP, if that is not at the endpoint. */
  readonly httpUrl?: string;
  call(method: UnaryMethod, params: Metadata, call: TransportCall): Promise<unknown>;
  /** Events, as many at a time as have arrived. An empty batch is a sign of life. */
  stream(method: StreamMethod, params: Metadata, call: TransportCall): AsyncIterable<unknown[]>;
}

export interface Binding {
  /** As cards name it, such as `JSONRPC`. */
  protocolBinding: string;
  /** Major and minor, such as `1.0`. */
  protocolVersion: string;
  /** `http` has the settings, and knows which credentials may go to the endpoint. */
  open(endpoint: AgentInterface, http: Http, found: Discovery): Transport | Promise<Transport>;
}

/** Maps each item of each batch. Those before one that throws are still given. */
export async function* mapBatches<From, To>(
  batches: AsyncIterable<From[]>,
  map: (item: From) => To,
): AsyncGenerator<To[]> {
  for await (const batch of batches) {
    const mapped: To[] = [];
    try {
      for (const item of batch) mapped.push(map(item));
    } catch (error) {
      if (mapped.length > 0) yield mapped;
      throw error;
    }
    yield mapped;
  }
}
