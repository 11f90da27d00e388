/** Errors in the words of A2A 0.3. */

import { ERROR_MAPPINGS, explain, ProtocolError } from "../../protocol/errors.ts";
import { writeState } from "../../protocol/legacy/events.ts";
import { webhookField } from "../../protocol/legacy/requests.ts";
import { type Dialect, LEGACY_METHODS, type LegacyMethod } from "../../protocol/legacy/version.ts";
import type { Metadata, TaskState } from "../../protocol/types.ts";

const FILE_FIELDS: Readonly<Record<Dialect, Record<string, string>>> = {
  schema: { raw: "bytes", url: "uri", filename: "name", mediaType: "mimeType" },
  proto: { raw: "fileWithBytes", url: "fileWithUri", filename: "name", mediaType: "mimeType" },
};

/** The same object serves both bindings. `data` is not 1.0's list, which typed clients refuse. */
export function legacyError(error: ProtocolError): Metadata {
  const { code: reason, field, taskId } = error;
  return {
    code: ERROR_MAPPINGS[reason].jsonRpc,
    message: explain(error),
    data: { reason, field, taskId, outcome: error.isOutcomeUnknown ? "unknown" : undefined },
  };
}

/** An error of the service, naming fields, states and methods as the caller spells them. */
export function respell(
  error: ProtocolError,
  method: LegacyMethod | "ListTasks",
  dialect: Dialect,
): ProtocolError {
  const { code, message, hint, field } = error;
  const spelled = field && fieldName(field, method, dialect);
  const text = message.replace(/[^\s:]+/g, (word) => (word === field && spelled) || word);
  return new ProtocolError(code, reword(text, dialect), {
    ...error,
    hint: hint && reword(hint, dialect),
    field: spelled,
  });
}

function fieldName(field: string, method: LegacyMethod | "ListTasks", dialect: Dialect): string {
  const name = field
    .replace(/(?<=\]\.)(raw|url|filename|mediaType)$/, (key) => `file.${FILE_FIELDS[dialect][key]}`)
    .replace(/^message\.parts/, dialect === "proto" ? "message.content" : "$&")
    .replace("taskPushNotificationConfig", webhookField(dialect))
    .replace(/authentication\.scheme$/, "$&s");

  if (method === "CreateTaskPushNotificationConfig")
    return name.replace(/^(id|url|token|authentication)\b/, "pushNotificationConfig.$&");
  if (!method.includes("PushNotification")) return name;
  return name.replace(/^id$/, "pushNotificationConfigId").replace(/^taskId$/, "id");
}

function reword(text: string, dialect: Dialect): string {
  const shared = text
    .replace("text, raw, url and data", "text, file (with bytes or a URI) and data")
    .replace("A2A-Extensions", "X-$&")
    .replace(/\bTASK_STATE_\w+/g, (state) => writeState(state as TaskState, dialect));
  if (dialect === "proto") return shared;

  return shared
    .replace(/\bROLE_(USER|AGENT)\b/g, (_, role: string) => `"${role.toLowerCase()}"`)
    .replace(/\b(Get|Cancel|SubscribeTo)Task\b/g, (name) => LEGACY_METHODS[name as LegacyMethod]);
}
