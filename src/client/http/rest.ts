import { PROTOCOL_VERSION } from "../../protocol/card.ts";
import { invalidField } from "../../protocol/errors.ts";
import type { Metadata } from "../../protocol/types.ts";
import { below } from "../address.ts";
import { hasCode } from "../errors.ts";
import type { Binding, StreamMethod, Transport, UnaryMethod } from "../transport.ts";
import { exchange, exchangeStream } from "./exchange.ts";
import type { Http, HttpRequest } from "./http.ts";

type Route = readonly [verb: string, path: string];

const CONFIGS: string = "/tasks/{taskId}/pushNotificationConfigs";

export const ROUTES: Readonly<Record<UnaryMethod | StreamMethod, Route>> = {
  SendMessage: ["POST", "/message:send"],
  SendStreamingMessage: ["POST", "/message:stream"],
  GetTask: ["GET", "/tasks/{id}"],
  ListTasks: ["GET", "/tasks"],
  CancelTask: ["POST", "/tasks/{id}:cancel"],
  SubscribeToTask: ["POST", "/tasks/{id}:subscribe"],
  CreateTaskPushNotificationConfig: ["POST", CONFIGS],
  GetTaskPushNotificationConfig: ["GET", `${CONFIGS}/{id}`],
  ListTaskPushNotificationConfigs: ["GET", CONFIGS],
  DeleteTaskPushNotificationConfig: ["DELETE", `${CONFIGS}/{id}`],
  GetExtendedAgentCard: ["GET", "/extendedAgentCard"],
};

/** The HTTP+JSON binding (§11). */
export const rest: Binding = {
  protocolBinding: "HTTP+JSON",
  protocolVersion: PROTOCOL_VERSION,
  open: ({ url }, http) => restTransport(url, http, (method) => ROUTES[method]),
};

export function restTransport(
  url: string,
  http: Http,
  routeOf: (method: UnaryMethod | StreamMethod) => Route,
): Transport {
  return {
    call: (method, params, call) => exchange(http, restRequest(url, routeOf(method), params), call),

    async *stream(method, params, call) {
      const [verb, path] = routeOf(method);
      try {
        yield* exchangeStream(http, method, restRequest(url, [verb, path], params), call);
      } catch (error) {
        if (method !== "SubscribeToTask" || !hasCode(error, "METHOD_NOT_FOUND")) throw error;
        // The specification says POST and its proto says GET, and servers follow either.
        yield* exchangeStream(http, method, restRequest(url, ["GET", path], params), call);
      }
    },
  };
}

/** Parameters that the path does not name go in the body of a POST, and otherwise in the query. */
export function restRequest(base: string, [method, path]: Route, params: Metadata): HttpRequest {
  const others = { ...params };
  const filled = (params.tenant ? `/{tenant}${path}` : path).replace(/\{(\w+)\}/g, (_, name) => {
    delete others[name];
    return segment(name, params[name]);
  });

  const url = below(base, filled);
  if (method === "POST") return { method, url, body: others };
  for (const [name, value] of Object.entries(others)) {
    if (value !== undefined) url.searchParams.set(name, `${value}`);
  }
  return { method, url };
}

function segment(name: string, value: unknown): string {
  // A URL drops these however they are escaped, and the request would go to another route.
  if (!value || value === "." || value === "..") throw invalidField(name, "cannot be put in a URL");
  return encodeURIComponent(`${value}`);
}
