import { randomUUID } from "node:crypto";
import { invalidField, ProtocolError, taskNotFound } from "../protocol/errors.ts";
import { LEGACY_VERSION } from "../protocol/legacy/version.ts";
import type { ListPushConfigsRequest } from "../protocol/requests.ts";
import type { TaskPushNotificationConfig as Config } from "../protocol/types.ts";
import { traceIdOf } from "../protocol/webhooks.ts";
import type { NewWebhook, WebhookRow } from "../store/rows.ts";
import type { WebhookKey } from "../store/webhooks.ts";
import type { Core } from "../tasks/core.ts";
import type { InlineWebhook } from "../tasks/intake.ts";
import type { Guard } from "./guard.ts";
import type { Outbox } from "./outbox.ts";
import { masked, readTarget, sealTarget, type Target, unsealTarget } from "./target.ts";

export interface ConfigPage {
  configs: Config[];
  nextPageToken: string;
}

/** Of the request that made a configuration. */
export interface Provenance {
  traceparent: string | undefined;
  /** The `A2A-Version` that it asked for. */
  version: string | undefined;
}

const INLINE: string = "configuration.taskPushNotificationConfig.";

/** The push configurations of tasks. Whoever calls this has checked that the task is the caller's. */
export class Configs {
  readonly #core: Core;
  readonly #guard: Guard;
  readonly #outbox: Outbox;

  constructor(core: Core, guard: Guard, outbox: Outbox) {
    this.#core = core;
    this.#guard = guard;
    this.#outbox = outbox;
  }

  /** The webhook is owed the events that come after this. */
  async create(taskId: string, config: Config, provenance: Provenance): Promise<Config> {
    const { committer, limits, store } = this.#core;
    const target = await readTarget(config, this.#guard, "");
    const key: WebhookKey = { taskId, id: config.id ?? randomUUID() };

    const webhook = this.#webhook(key, target, provenance);
    const outcome = await committer.commitWebhook({ taskId, webhook, limit: limits.webhooks });
    if (outcome.kind !== "applied") {
      throw (await store.tasks.get(taskId)) ? this.#tooMany("") : taskNotFound(taskId);
    }
    // It may have replaced one that was waiting to try again.
    this.#outbox.wake();
    return masked(key, target);
  }

  /** Checks the configuration that a send carries. It is stored by the send's own commit. */
  async inline(
    taskId: string | undefined,
    config: Config,
    provenance: Provenance,
  ): Promise<InlineWebhook> {
    const { store, vault, limits } = this.#core;
    const target = await readTarget(config, this.#guard, INLINE);
    // Clients repeat their configuration with every answer, and mean the same webhook by it.
    const id = config.id ?? vault.digest("webhook", target.url).slice(0, 32);

    const others = taskId ? await store.webhooks.ofTask(taskId) : [];
    if (others.filter((row) => row.id !== id).length >= limits.webhooks)
      throw this.#tooMany(INLINE);
    return (taskId) => this.#webhook({ taskId, id }, target, provenance);
  }

  async get(taskId: string, id: string): Promise<Config> {
    const row = (await this.#core.store.webhooks.ofTask(taskId)).find((each) => each.id === id);
    if (row) return this.#shown(row);

    const message = `Task ${taskId} has no push configuration "${id}"`;
    throw new ProtocolError("TASK_NOT_FOUND", message, { taskId });
  }

  /** A page's token is the id of its last configuration. */
  async list({ taskId, pageSize, pageToken = "" }: ListPushConfigsRequest): Promise<ConfigPage> {
    const after = Buffer.from(pageToken);
    const rows = (await this.#core.store.webhooks.ofTask(taskId)).filter(
      ({ id }) => after.compare(Buffer.from(id)) < 0,
    );
    const page = rows.slice(0, pageSize || undefined);
    const last = page.length < rows.length ? page.at(-1) : undefined;
    return { configs: page.map((row) => this.#shown(row)), nextPageToken: last?.id ?? "" };
  }

  delete(taskId: string, id: string): Promise<void> {
    return this.#core.store.webhooks.remove({ taskId, id });
  }

  #webhook(key: WebhookKey, target: Target, { traceparent, version }: Provenance): NewWebhook {
    const isLegacy = version === LEGACY_VERSION || undefined;
    return {
      id: key.id,
      origin: new URL(target.url).origin,
      sealed: sealTarget(this.#core.vault, key, { ...target, isLegacy }),
      traceparent: traceparent && traceIdOf(traceparent) ? traceparent : null,
    };
  }

  #shown(row: WebhookRow): Config {
    return masked(row, unsealTarget(this.#core.vault, row));
  }

  #tooMany(path: string): ProtocolError {
    const limit = `the limit of ${this.#core.limits.webhooks} webhooks (limits.webhooks)`;
    const hint = "Delete one, or replace one by giving its id";
    return invalidField(`${path}id`, `would take the task past ${limit}`, hint);
  }
}
