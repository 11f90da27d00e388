import type { Webhooks } from "../../push/operations.ts";
import type { Runtime } from "../../tasks/runtime.ts";
import { agentPath } from "../card.ts";
import type { Inspector } from "../inspector/inspector.ts";
import type { Settings } from "../options.ts";
import type { Service } from "../service.ts";
import { Access } from "./access.ts";
import { Actions } from "./actions.ts";
import type { AgentSummary, WebhookReport } from "./api.ts";
import { Catalogue } from "./catalogue.ts";
import { Changes } from "./changes.ts";
import { Dossiers } from "./dossier.ts";
import { Metrics } from "./metrics.ts";

/** A heartbeat is promised at least this often. */
const MAX_HEARTBEAT_MS: number = 15_000;

/** Everything that an operator works with. Only `agents` and `actions` know of served agents. */
export interface Desk {
  runtime: Runtime;
  access: Access;
  catalogue: Catalogue;
  dossiers: Dossiers;
  changes: Changes;
  metrics: Metrics;
  agents(): AgentSummary[];
  actions: Actions;
  inspector: Inspector | undefined;
}

export function createDesk(
  runtime: Runtime,
  services: ReadonlyMap<string, Service>,
  webhooks: Webhooks,
  inspector: Inspector | undefined,
  settings: Pick<Settings, "operatorToken" | "heartbeat">,
): Desk {
  const { core } = runtime;
  const catalogue = new Catalogue(core, runtime.handlers);
  const changes = new Changes(core, Math.min(settings.heartbeat, MAX_HEARTBEAT_MS));
  const metrics = new Metrics(runtime);

  runtime.onHint = (taskId) => changes.touch(taskId);
  core.committer.observer = {
    applied(task, write) {
      changes.touch(task.id);
      metrics.applied(task, write);
    },
    batched: (milliseconds, hasFailed) => metrics.batched(milliseconds, hasFailed),
  };

  // Credentials are left out, even masked, and so is the path, which for many receivers is one.
  const webhooksOf = async (taskId: string): Promise<WebhookReport[]> =>
    (await webhooks.ofTask(taskId)).map(
      ({ token: _token, authentication: _scheme, url, ...report }) => ({
        ...report,
        url: new URL(url).origin,
      }),
    );

  return {
    ...{ runtime, catalogue, changes, metrics, inspector },
    access: new Access(core, settings.operatorToken),
    dossiers: new Dossiers(core, catalogue, webhooksOf),
    agents: () => [...services.values()].map(summaryOf),
    actions: new Actions(runtime, services, webhooks, inspector),
  };
}

function summaryOf({ agent: { name, description, revision, skills = [] } }: Service): AgentSummary {
  return {
    ...{ name, description, revision },
    path: agentPath(name),
    skills: skills.map(({ id, name, description, examples }) => ({
      id,
      name,
      description,
      examples,
    })),
  };
}
