import type { Runtime } from "../tasks/runtime.ts";
import { Configs } from "./configs.ts";
import { Guard } from "./guard.ts";
import { SigningKeys } from "./keys.ts";
import { Webhooks } from "./operations.ts";
import type { WebhookSettings } from "./options.ts";
import { Outbox } from "./outbox.ts";
import { Sender } from "./sender.ts";

/** One node's webhook machinery. */
export interface Push {
  /** For callers. */
  configs: Configs;
  /** For operators. */
  webhooks: Webhooks;
  keys: SigningKeys;
  outbox: Outbox;
}

export function createPush(runtime: Runtime, settings: WebhookSettings, leaseMs: number): Push {
  const { core } = runtime;
  const guard = new Guard(settings, core.clock);
  const keys = new SigningKeys(core);
  const outbox = new Outbox(runtime, settings, new Sender(core, settings, guard, keys), leaseMs);
  const configs = new Configs(core, guard, outbox);
  return { configs, webhooks: new Webhooks(core, keys, outbox), keys, outbox };
}
