/** Each method's request as A2A 0.3 takes it, and its result as 1.0 gives it. */

import { readEvent, readObject } from "../../protocol/legacy/events.ts";
import { readPushConfig, writePushConfig, writeSend } from "../../protocol/legacy/requests.ts";
import type { Dialect, LegacyMethod } from "../../protocol/legacy/version.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type {
  Metadata,
  SendMessageRequest,
  TaskPushNotificationConfig,
} from "../../protocol/types.ts";
import { understood } from "../calls.ts";

/** The largest int32. Asked for no length, the JavaScript SDK gives no history; 1.0 gives it all. */
const WHOLE_HISTORY: number = 2 ** 31 - 1;

/** Over HTTP+JSON, the ids keep the names that the routes of 1.0 fill their paths from. */
export function paramsOf(method: LegacyMethod, request: Metadata, dialect: Dialect): Metadata {
  const { id, taskId } = request;
  const isProto = dialect === "proto";

  switch (method) {
    case "SendMessage":
    case "SendStreamingMessage":
      return writeSend(request as unknown as SendMessageRequest, dialect);
    case "GetTask":
      return { id, historyLength: Math.max(1, Number(request.historyLength ?? WHOLE_HISTORY)) };
    case "CancelTask":
      return isProto ? { id } : { id, metadata: request.metadata };
    case "SubscribeToTask":
      return { id };
    case "CreateTaskPushNotificationConfig": {
      // With no id, it would replace the last one that had none.
      const named = { ...request, id: id ?? crypto.randomUUID() } as TaskPushNotificationConfig;
      const config = writePushConfig(named, dialect);
      return isProto ? { taskId, parent: `tasks/${taskId}`, configId: named.id, config } : config;
    }
    case "GetTaskPushNotificationConfig":
    case "DeleteTaskPushNotificationConfig":
      return isProto ? { taskId, id } : { id: taskId, pushNotificationConfigId: id };
    case "ListTaskPushNotificationConfigs":
      return isProto ? { ...request, tenant: undefined } : { id: taskId };
    case "GetExtendedAgentCard":
      return {};
  }
}

export function resultOf(
  method: LegacyMethod,
  result: unknown,
  request: Metadata,
  dialect: Dialect,
): unknown {
  switch (method) {
    case "SendMessage":
      return readEvent(result, dialect);
    case "GetTask":
    case "CancelTask": {
      // Both SDKs take a length of 0 for no limit.
      const wantsNone = isRecord(result) && Number(request.historyLength) <= 0;
      return readObject(wantsNone ? { ...result, history: undefined } : result, dialect);
    }
    case "CreateTaskPushNotificationConfig":
    case "GetTaskPushNotificationConfig":
      return understood(readPushConfig, result);
    case "ListTaskPushNotificationConfigs": {
      const page = Array.isArray(result) ? { configs: result } : result;
      if (!isRecord(page) || !Array.isArray(page.configs)) return page;
      return { ...page, configs: page.configs.map((each) => understood(readPushConfig, each)) };
    }
    default:
      return result;
  }
}
