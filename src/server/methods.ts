import { ProtocolError } from "../protocol/errors.ts";
import type { Call } from "./call.ts";
import type { EventStream } from "./event-stream.ts";
import { requireVersion } from "./requirements.ts";
import type { Service } from "./service.ts";

export type Method = (
  service: Service,
  params: unknown,
  call: Call,
) => Promise<object | EventStream>;

/** The A2A methods, by the names that every binding shares (§5.3). */
const METHODS: ReadonlyMap<string, Method> = new Map<string, Method>([
  ["SendMessage", (service, params, call) => service.sendMessage(params, call)],
  ["SendStreamingMessage", (service, params, call) => service.sendStreamingMessage(params, call)],
  ["SubscribeToTask", (service, params, call) => service.subscribeToTask(params, call)],
  ["GetTask", (service, params, call) => service.getTask(params, call)],
  ["ListTasks", (service, params, call) => service.listTasks(params, call)],
  ["CancelTask", (service, params, call) => service.cancelTask(params, call)],
  [
    "CreateTaskPushNotificationConfig",
    (service, params, call) => service.createPushConfig(params, call),
  ],
  ["GetTaskPushNotificationConfig", (service, params, call) => service.getPushConfig(params, call)],
  [
    "ListTaskPushNotificationConfigs",
    (service, params, call) => service.listPushConfigs(params, call),
  ],
  [
    "DeleteTaskPushNotificationConfig",
    (service, params, call) => service.deletePushConfig(params, call),
  ],
  ["GetExtendedAgentCard", (service, params, call) => service.getExtendedCard(params, call)],
]);

export function a2aMethod(name: string): Method {
  return (service, params, call) => {
    requireVersion(call.version);
    const method = METHODS.get(name);
    if (method) return method(service, params, call);

    throw new ProtocolError("METHOD_NOT_FOUND", `There is no method "${name.slice(0, 100)}"`, {
      hint: `The methods are ${[...METHODS.keys()].join(", ")}`,
    });
  };
}
