import type { FastifyRequest, HTTPMethods } from "fastify";
import { ERROR_MAPPINGS } from "../../protocol/errors.ts";
import { restError } from "../errors.ts";
import { currentMethod } from "../legacy/methods.ts";
import { LEGACY_ROUTES } from "../legacy/rest.ts";
import { type Envelope, type Operation, type RestRoute, restRoute } from "./binding.ts";

const A2A_JSON: string = "application/a2a+json";

const TASK: string = "/tasks/:id(^[^:]+)";
const CONFIGS: string = "/tasks/:taskId/pushNotificationConfigs";

/** The HTTP+JSON binding (§11.3), and that of A2A 0.3 below `/v1`. */
export const REST_ROUTES: readonly RestRoute[] = [
  route(["POST"], "/message::send", currentMethod("SendMessage")),
  route(["POST"], "/message::stream", currentMethod("SendStreamingMessage")),
  route(["GET"], "/tasks", currentMethod("ListTasks")),
  route(["GET"], "/tasks/:id", currentMethod("GetTask")),
  route(["POST"], `${TASK}::cancel`, currentMethod("CancelTask")),
  // The specification says POST and its proto says GET.
  route(["GET", "POST"], `${TASK}::subscribe`, currentMethod("SubscribeToTask")),
  route(["POST"], CONFIGS, currentMethod("CreateTaskPushNotificationConfig")),
  route(["GET"], CONFIGS, currentMethod("ListTaskPushNotificationConfigs")),
  route(["GET"], `${CONFIGS}/:id`, currentMethod("GetTaskPushNotificationConfig")),
  route(["DELETE"], `${CONFIGS}/:id`, currentMethod("DeleteTaskPushNotificationConfig")),
  route(["GET"], "/extendedAgentCard", currentMethod("GetExtendedAgentCard")),
  // Not an A2A method, so it asks for no version.
  route(["POST"], "/tasks/:id/credentials/:name", (service, params, call) =>
    service.supplyCredential(params, call),
  ),
  ...LEGACY_ROUTES,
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

function route(verbs: HTTPMethods[], path: string, method: Operation): RestRoute {
  return restRoute(verbs, path, method, restEnvelope);
}
