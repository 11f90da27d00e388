import { z } from "zod";
import { check } from "../agent/options.ts";
import type { TaskPushNotificationConfig } from "../protocol/types.ts";
import type { WebhookRow } from "../store/rows.ts";
import type { WebhookFilter, WebhookKey } from "../store/webhooks.ts";
import type { Core } from "../tasks/core.ts";
import { type Attempt, attemptsOf } from "./attempts.ts";
import type { SigningKeys } from "./keys.ts";
import type { Outbox } from "./outbox.ts";
import { masked, unsealTarget } from "./target.ts";

/** A webhook with its secrets masked, and how its deliveries go. */
export interface WebhookStatus extends TaskPushNotificationConfig {
  id: string;
  taskId: string;
  agent: string;
  state: "idle" | "delivering" | "retrying" | "given up";
  /** The generation up to which its receiver is owed nothing. */
  delivered: number;
  /** Tries that have failed since one succeeded. */
  failures: number;
  /** In milliseconds since the epoch. */
  nextTryAt?: number;
  gaveUpAt?: number;
  /** The last ten, oldest first. */
  attempts: Attempt[];
}

/** A misspelt filter would redrive every webhook, and a misspelt `revoke` leave a leaked key in use. */
const filterOptions: z.ZodType<WebhookFilter> = z
  .strictObject({ taskId: z.string(), id: z.string(), origin: z.string() })
  .partial();
const rotationOptions: z.ZodType<{ revoke: boolean }> = z.strictObject({
  revoke: z.boolean().default(false),
});

/** What an operator can see and do, for every caller's webhooks. */
export class Webhooks {
  readonly #core: Core;
  readonly #keys: SigningKeys;
  readonly #outbox: Outbox;

  constructor(core: Core, keys: SigningKeys, outbox: Outbox) {
    this.#core = core;
    this.#keys = keys;
    this.#outbox = outbox;
  }

  async ofTask(taskId: string): Promise<WebhookStatus[]> {
    return (await this.#core.store.webhooks.ofTask(taskId)).map((row) => this.#status(row));
  }

  /** Oldest task first. For the next page, give the last of this one as `after`. */
  async givenUp({
    limit = 100,
    after,
  }: {
    limit?: number;
    after?: WebhookKey;
  } = {}): Promise<WebhookStatus[]> {
    return (await this.#core.store.webhooks.givenUp(limit, after)).map((row) => this.#status(row));
  }

  /**
   * Takes up webhooks that were given up, from where they stopped, and counts them.
   *
   * @example
   * await server.webhooks.redrive({ origin: "https://hooks.example.com" });
   */
  async redrive(given: WebhookFilter = {}): Promise<number> {
    const { taskId, id, origin } = given;
    // One that `givenUp` gave has more fields. With its whole key, none can widen the choice.
    const filter = check(filterOptions, taskId && id ? { taskId, id, origin } : given, "redrive");
    const count = await this.#core.store.webhooks.redrive(filter);
    this.#core.log.info({ ...filter, count }, "webhooks redriven");
    this.#outbox.wake();
    return count;
  }

  /** Deletes a webhook, with whatever it is still owed. */
  remove(webhook: WebhookKey): Promise<void> {
    return this.#core.store.webhooks.remove(webhook);
  }

  /**
   * Signs with a new key from now on, and gives its id. The old one stays published for an hour,
   * unless it is revoked.
   */
  async rotateKey(options: { revoke?: boolean } = {}): Promise<string> {
    const { revoke } = check(rotationOptions, options, "rotateKey");
    const keyId = await this.#keys.rotate(revoke);
    this.#core.log.info({ keyId, revoke }, "webhook signing key rotated");
    return keyId;
  }

  #status(row: WebhookRow): WebhookStatus {
    const { id, taskId, agent, delivered, failures } = row;
    return {
      ...masked(row, unsealTarget(this.#core.vault, row)),
      ...{ id, taskId, agent, delivered, failures },
      state: stateOf(row),
      nextTryAt: row.holder ? undefined : (row.dueAt ?? undefined),
      gaveUpAt: row.gaveUpAt ?? undefined,
      attempts: attemptsOf(row),
    };
  }
}

function stateOf({ gaveUpAt, dueAt, failures }: WebhookRow): WebhookStatus["state"] {
  if (gaveUpAt !== null) return "given up";
  if (dueAt === null) return "idle";
  return failures > 0 ? "retrying" : "delivering";
}
