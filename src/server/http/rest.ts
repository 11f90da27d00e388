import type { FastifyRequest, HTTPMethods } from "fastify";
import { ERROR_MAPPINGS, invalidField } from "../../protocol/errors.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { Metadata } from "../../protocol/types.ts";
import { restError } from "../errors.ts";
import { a2aMethod, type Method } from "../methods.ts";
import type { Binding, Envelope } from "./binding.ts";

const A2A_JSON: string = "application/a2a+json";

export interface RestRoute {
  verbs: HTTPMethods[];
  /** In the router's notation, where `::` is a colon. */
  path: string;
  binding: Binding;
}

const TASK: string = "/tasks/:id(^[^:]+)";
const CONFIGS: string = "/tasks/:taskId/pushNotificationConfigs";

/** The HTTP+JSON binding (§11.3). */
export const REST_ROUTES: readonly RestRoute[] = [
  route(["POST"], "/message::send", a2aMethod("SendMessage")),
  route(["POST"], "/message::stream", a2aMethod("SendStreamingMessage")),
  route(["GET"], "/tasks", a2aMethod("ListTasks")),
  route(["GET"], "/tasks/:id", a2aMethod("GetTask")),
  route(["POST"], `${TASK}::cancel`, a2aMethod("CancelTask")),
  // The specification says POST and its proto says GET.
  route(["GET", "POST"], `${TASK}::subscribe`, a2aMethod("SubscribeToTask")),
  route(["POST"], CONFIGS, a2aMethod("CreateTaskPushNotificationConfig")),
  route(["GET"], CONFIGS, a2aMethod("ListTaskPushNotificationConfigs")),
  route(["GET"], `${CONFIGS}/:id`, a2aMethod("GetTaskPushNotificationConfig")),
  route(["DELETE"], `${CONFIGS}/:id`, a2aMethod("DeleteTaskPushNotificationConfig")),
  route(["GET"], "/extendedAgentCard", a2aMethod("GetExtendedAgentCard")),
  // Not an A2A method, so it asks for no version.
  route(["POST"], "/tasks/:id/credentials/:name", (service, params, call) =>
    service.supplyCredential(params, call),
  ),
];

export function restEnvelope({ headers }: FastifyRequest): Envelope {
  // Some clients know only plain JSON, so A2A's own type is used for those that name it.
  const knowsA2aJson =
    headers["content-type"]?.includes(A2A_JSON) || headers.accept?.includes(A2A_JSON);
  return {
    prefix: "",
    suffix: "",
    contentType: knowsA2aJson ? A2A_JSON : "application/json",
    error: (error) => ({
      status: ERROR_MAPPINGS[error.code].http,
      json: JSON.stringify({ error: restError(error) }),
    }),
  };
}

function route(verbs: HTTPMethods[], path: string, method: Method): RestRoute {
  const decode: Binding["decode"] = (request, body = {}) => {
    if (!isRecord(body)) throw invalidField("body", "must be a JSON object");
    // An empty query parameter is one that the client had no value for.
    const query = Object.entries(request.query as Metadata).filter(([, value]) => value !== "");
    return {
      method,
      params: { ...Object.fromEntries(query), ...body, ...(request.params as Metadata) },
    };
  };
  return { verbs, path, binding: { envelope: restEnvelope, decode } };
}
