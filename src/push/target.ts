/** The secret half of a push configuration: where it posts, and with what credentials. */

import { invalidField, REDACTED } from "../protocol/errors.ts";
import type { TaskPushNotificationConfig } from "../protocol/types.ts";
import type { WebhookRow } from "../store/rows.ts";
import type { WebhookKey } from "../store/webhooks.ts";
import type { Vault } from "../tasks/vault.ts";
import type { Guard } from "./guard.ts";

export interface Target
  extends Pick<TaskPushNotificationConfig, "url" | "token" | "authentication"> {
  /** It was made over A2A 0.3, and is posted what a receiver of that version expects. */
  isLegacy?: boolean;
}

/** Servers commonly refuse a longer request line or header. */
const MAX_LENGTH: number = 8000;

/** The longest name in DNS. A host is indexed, and PostgreSQL fails a whole batch for a long entry. */
const MAX_HOST_LENGTH: number = 254;

/** Throws what is wrong with a configuration, never quoting it. `path` leads each field's name. */
export async function readTarget(given: Target, guard: Guard, path: string): Promise<Target> {
  const text = (field: string, value: string = ""): string => {
    if (value.length > MAX_LENGTH) {
      throw invalidField(path + field, `is longer than the limit of ${MAX_LENGTH} characters`);
    }
    if (value.includes(REDACTED)) {
      throw invalidField(path + field, "is the mask that reading gives", "Send the real value");
    }
    return value.trim();
  };
  const header = (field: string, value: string | undefined): string | undefined => {
    const trimmed = text(field, value);
    if (/[^ -~]/.test(trimmed)) throw invalidField(path + field, "must be printable ASCII");
    return trimmed || undefined;
  };

  const url = text("url", given.url);
  await checkUrl(url, guard, `${path}url`);
  const token = header("token", given.token);
  const scheme = header("authentication.scheme", given.authentication?.scheme) ?? "";
  const credentials = header("authentication.credentials", given.authentication?.credentials);
  if (!scheme && !credentials) return { url, token };

  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(scheme)) {
    throw invalidField(`${path}authentication.scheme`, "must be one word, such as Bearer");
  }
  return { url, token, authentication: { scheme, credentials } };
}

async function checkUrl(text: string, guard: Guard, field: string): Promise<void> {
  if (!URL.canParse(text)) {
    throw invalidField(field, "is not a URL", "Give a whole one, such as https://example.com/hook");
  }

  const url = new URL(text);
  if (url.username || url.password) {
    throw invalidField(field, "has a user name or password", "Put them in authentication");
  }
  if (url.hostname.length > MAX_HOST_LENGTH) throw invalidField(field, "has too long a host name");

  const objection = await guard.objection(url);
  const hint = "Use a public HTTPS address, or have the server started with --allow-webhook HOST";
  if (objection) throw invalidField(field, objection, hint);
}

export function sealTarget(vault: Vault, key: WebhookKey, target: Target): string {
  return vault.seal(placeOf(key), JSON.stringify(target));
}

export function unsealTarget(vault: Vault, row: WebhookRow): Target {
  return JSON.parse(vault.unseal(placeOf(row), row.sealed)) as Target;
}

/** A configuration as it is shown: it says which secrets there are, and not what they are. */
export function masked({ taskId, id }: WebhookKey, target: Target): TaskPushNotificationConfig {
  const { url, token, authentication } = target;
  return {
    id,
    taskId,
    url: url.replace(/([?#]).+/s, `$1${REDACTED}`),
    token: token && REDACTED,
    authentication: authentication && {
      scheme: authentication.scheme,
      credentials: authentication.credentials && REDACTED,
    },
  };
}

function placeOf({ taskId, id }: WebhookKey): string {
  return `webhook\n${taskId}\n${id}`;
}
