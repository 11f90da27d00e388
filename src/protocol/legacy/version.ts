/** The names of A2A 0.3. */

export const LEGACY_VERSION: string = "0.3";

export const LEGACY_EXTENSIONS_HEADER: string = "x-a2a-extensions";

/**
 * Version 0.3 has two spellings. JSON-RPC and webhooks follow its JSON Schema, where objects have
 * a `kind`; HTTP+JSON follows its protobuf definition.
 */
export type Dialect = "schema" | "proto";

/** The JSON-RPC methods, by their names in 1.0. ListTasks has none. */
export const LEGACY_METHODS = {
  SendMessage: "message/send",
  SendStreamingMessage: "message/stream",
  GetTask: "tasks/get",
  CancelTask: "tasks/cancel",
  SubscribeToTask: "tasks/resubscribe",
  CreateTaskPushNotificationConfig: "tasks/pushNotificationConfig/set",
  GetTaskPushNotificationConfig: "tasks/pushNotificationConfig/get",
  ListTaskPushNotificationConfigs: "tasks/pushNotificationConfig/list",
  DeleteTaskPushNotificationConfig: "tasks/pushNotificationConfig/delete",
  GetExtendedAgentCard: "agent/getAuthenticatedExtendedCard",
} as const;

export type LegacyMethod = keyof typeof LEGACY_METHODS;

/** Only major and minor count, and no version at all means 0.3 (§3.6). */
export function isLegacyVersion(version: string | undefined): boolean {
  return !version || /^0\.3(\.\d+)?$/.test(version);
}
