/** Every operation on every binding, each giving an outcome of one shape. */

import { text as readText } from "node:stream/consumers";
import { writePushConfig, writeSend } from "../../src/protocol/legacy/requests.ts";
import { LEGACY_METHODS } from "../../src/protocol/legacy/version.ts";
import { grpcCaller } from "../support/grpc.ts";
import { RestWire, Wire } from "../support/wire.ts";

const LEGACY_ROUTES = {
  SendMessage: "POST /message:send",
  SendStreamingMessage: "POST /message:stream",
  GetTask: "GET /tasks/TASK",
  ListTasks: "GET /tasks",
  CancelTask: "POST /tasks/TASK:cancel",
  SubscribeToTask: "GET /tasks/TASK:subscribe",
  CreateTaskPushNotificationConfig: "POST /tasks/TASK/pushNotificationConfigs",
  GetTaskPushNotificationConfig: "GET /tasks/TASK/pushNotificationConfigs/CONFIG",
  ListTaskPushNotificationConfigs: "GET /tasks/TASK/pushNotificationConfigs",
  DeleteTaskPushNotificationConfig: "DELETE /tasks/TASK/pushNotificationConfigs/CONFIG",
  GetExtendedAgentCard: "GET /card",
};

const STATUSES = { UNAUTHENTICATED: 401, PERMISSION_DENIED: 403, RESOURCE_EXHAUSTED: 429 };

/** `refusal` is 401, 403, 429, "not found", "other" or undefined. `text` is all that was said; of a stream, its start. */
async function outcome(pending) {
  const response = await pending;
  const { status, headers } = response;
  if (headers.get("content-type").includes("event-stream")) {
    const reader = response.body.getReader();
    const { value } = await reader.read();
    await reader.cancel();
    const text = `${Buffer.from(value)}`;
    // A2A 0.3 refuses a stream from inside it.
    if (!text.startsWith("event: error")) return { text, headers };
    return { refusal: text.includes('"code":-32001') ? "not found" : "other", text, headers };
  }

  const text = await readText(response.body);
  const code = JSON.parse(text)?.error?.code;
  if ([401, 403, 429].includes(status)) return { refusal: status, text, headers };
  if (status === 200 && code === undefined) return { text, headers };
  const isNotFound = code === -32001 || (status === 404 && /TASK_NOT_FOUND|-32001/.test(text));
  return { refusal: isNotFound ? "not found" : "other", text, headers };
}

function legacyParams(method, params, dialect) {
  if (method.startsWith("Send")) return writeSend(params, dialect);
  if (method.startsWith("Create")) return writePushConfig(params, dialect);
  return params.taskId ? { id: params.taskId, pushNotificationConfigId: params.id } : params;
}

const legacyWire = (url, headers) => new Wire(url, { "a2a-version": "", ...headers });

/** Each takes a server that has `grpcPort: 0`, and gives `(headers, method, params) => outcome`. */
export const BINDINGS = {
  "JSON-RPC": (server) => (headers, method, params) =>
    outcome(new Wire(server.agents[0].url, headers).call(method, params)),

  "HTTP+JSON":
    (server) =>
    (headers, method, { tenant, ...params }) => {
      const url = server.agents[0].url + (tenant ? `/${tenant}` : "");
      return outcome(new RestWire(url, headers).call(method, params));
    },

  gRPC(server) {
    const { open } = grpcCaller(server);
    return (headers, method, params) =>
      new Promise((resolve) => {
        const stream = open(method, params, headers);
        stream.once("data", (first) => {
          resolve({ text: JSON.stringify(first) });
          stream.cancel();
        });
        stream.on("error", ({ message, details }) => {
          const name = message.split(/[ :]/)[1];
          const other = name === "NOT_FOUND" ? "not found" : "other";
          resolve({ refusal: STATUSES[name] ?? other, text: details });
        });
      });
  },

  "0.3 JSON-RPC": (server) => (headers, method, params) => {
    const wire = legacyWire(server.agents[0].url, headers);
    return outcome(wire.call(LEGACY_METHODS[method], legacyParams(method, params, "schema")));
  },

  "0.3 HTTP+JSON": (server) => (headers, method, params) => {
    const [verb, route] = LEGACY_ROUTES[method].split(" ");
    const task = params.taskId ?? params.id;
    const path = route.replace("TASK", task).replace("CONFIG", params.id);
    const body = verb === "POST" ? legacyParams(method, params, "proto") : undefined;
    return outcome(legacyWire(server.agents[0].url, headers).http(verb, `/v1${path}`, body));
  },
};

/** Like a binding, for the one operation that is plain HTTP whatever the binding. */
export const credentialsEndpoint =
  (server) =>
  (headers, _method, { id, tenant }) => {
    const path = `${tenant ? `/${tenant}` : ""}/tasks/${id}/credentials/crm`;
    const wire = new Wire(server.agents[0].url, headers);
    return outcome(wire.http("POST", path, { credential: "a token" }));
  };
