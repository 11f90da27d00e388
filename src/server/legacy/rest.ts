import { ERROR_MAPPINGS } from "../../protocol/errors.ts";
import { type Envelope, type RestRoute, restRoute } from "../http/binding.ts";
import { legacyError } from "./errors.ts";
import { legacyMethod } from "./methods.ts";

const TASK: string = "/tasks/:id(^[^:]+)";
const CONFIGS: string = "/tasks/:id/pushNotificationConfigs";
const CONFIG: string = `${CONFIGS}/:pushNotificationConfigId`;

const ENVELOPE: Envelope = {
  prefix: "",
  suffix: "",
  contentType: "application/json",
  error: (error) => ({
    // The 0.3 specification gives no statuses. This one is where both its SDKs differ from 1.0.
    status: error.code === "TASK_NOT_CANCELABLE" ? 409 : ERROR_MAPPINGS[error.code].http,
    json: JSON.stringify(legacyError(error)),
  }),
};

/** The HTTP+JSON binding of A2A 0.3. */
export const LEGACY_ROUTES: readonly RestRoute[] = [
  route(["POST"], "/message::send", "SendMessage"),
  route(["POST"], "/message::stream", "SendStreamingMessage"),
  route(["GET"], "/tasks", "ListTasks"),
  route(["GET"], "/tasks/:id", "GetTask"),
  route(["POST"], `${TASK}::cancel`, "CancelTask"),
  route(["GET", "POST"], `${TASK}::subscribe`, "SubscribeToTask"),
  route(["POST"], "/tasks/:taskId/pushNotificationConfigs", "CreateTaskPushNotificationConfig"),
  route(["GET"], CONFIGS, "ListTaskPushNotificationConfigs"),
  route(["GET"], CONFIG, "GetTaskPushNotificationConfig"),
  route(["DELETE"], CONFIG, "DeleteTaskPushNotificationConfig"),
  route(["GET"], "/card", "GetExtendedAgentCard"),
];

function route(
  verbs: RestRoute["verbs"],
  path: string,
  name: Parameters<typeof legacyMethod>[0],
): RestRoute {
  return restRoute(verbs, `/v1${path}`, legacyMethod(name, "proto"), () => ENVELOPE);
}
