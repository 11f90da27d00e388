import { type Agent, type AgentSettings, agentSettings } from "../agent/define.ts";
import { createHandler } from "../agent/handler.ts";
import { ignoreStrayEndings } from "../agent/stray-endings.ts";
import { createDelegate } from "../delegation/delegate.ts";
import { Family } from "../delegation/family.ts";
import { followerHandler } from "../delegation/follower.ts";
import { gatewayHandler } from "../delegation/gateway/handler.ts";
import { findRoutes } from "../delegation/gateway/routes.ts";
import { observer } from "../delegation/observer.ts";
import { stopOrphans } from "../delegation/orphans.ts";
import { type RemoteOptions, Remotes, type Sibling } from "../delegation/remotes.ts";
import { LonghaulError } from "../protocol/errors.ts";
import type { Core } from "../tasks/core.ts";
import type { Handler } from "../tasks/handler.ts";
import type { RetentionPolicy } from "../tasks/retention.ts";
import { Runtime } from "../tasks/runtime.ts";
import { vouch } from "./auth/voucher.ts";
import { agentPath } from "./card.ts";
import type { Settings } from "./options.ts";
import { startTelemetry } from "./telemetry.ts";

const ORPHAN_POLL_MS: number = 250;

export interface Hosted {
  agent: AgentSettings;
  handler: Handler;
}

export interface Hosting {
  runtime: Runtime;
  /** The revision of each agent that takes new tasks. */
  served: Hosted[];
  /** Begins to show another agent's tasks, under a name of ours. Again with that name changes how it is called. */
  observe(name: string, description: string, remote: RemoteOptions): Hosted;
  start(): void;
  stop(): Promise<void>;
}

/** The runtime for a server's agents, those behind its gateway, and the mirrors of what they delegate. */
export async function host(core: Core, settings: Settings): Promise<Hosting> {
  const { queues, lease, retention } = settings;
  const flushSpans = await startTelemetry(process.env);
  const delegate = createDelegate(() => family);

  const own = settings.agents.map(agentSettings);
  const sibling = (name: string): Sibling => ({
    url: core.files.links.baseUrl + agentPath(name),
    vouch: (task) => vouch(core, task),
  });
  const observed: Record<string, RemoteOptions> = {};
  const remotes = new Remotes(core, () => ({
    ...Object.fromEntries(own.map(({ name }) => [name, sibling(name)])),
    ...settings.remotes,
    ...observed,
  }));
  const routes = await findRoutes(core, remotes, settings.gateway);
  const all = [
    ...own.map((agent) => ({
      agent,
      handler:
        agent.engine?.createHandler(core, agent) ??
        createHandler(core, { agent, delegate, queues }),
    })),
    ...routes.map((route) => ({
      agent: route.agent,
      handler: gatewayHandler(core, () => family, route),
    })),
  ];
  const agents = all.map(({ agent }) => agent);
  refuseRepeats(agents);
  refuseUnguarded(own, settings);
  refuseUnknownAgents(retention, agents);

  const handlers = [...all.map(({ handler }) => handler), followerHandler(core, () => family)];
  const runtime = new Runtime(core, handlers, lease);
  const family: Family = new Family(runtime, remotes);

  return {
    runtime,
    served: all.filter(({ agent }) => agents.find(({ name }) => name === agent.name) === agent),
    observe(name, description, remote) {
      observed[name] = remote;
      remotes.reconnect();
      const { agent, handler } = observer(core, () => family, name, description);
      return { agent, handler: runtime.adopt(handler) };
    },
    start() {
      ignoreStrayEndings();
      runtime.start(retention);
      core.scheduler.every("stop orphaned tasks", ORPHAN_POLL_MS, () => stopOrphans(family));
    },
    stop: () => runtime.stop().then(flushSpans),
  };
}

function refuseRepeats(agents: readonly AgentSettings[]): void {
  const repeated = agents.find((agent) =>
    agents.some(
      (other) => other !== agent && other.name === agent.name && other.revision === agent.revision,
    ),
  );
  if (!repeated) return;
  throw new LonghaulError("REPEATED_AGENT", `Two agents are named "${repeated.name}"`, {
    hint: "Rename one, or give them different revisions",
  });
}

/** The middleware that guarded such an agent stayed behind with its old server. */
function refuseUnguarded(agents: readonly Agent[], settings: Settings): void {
  const guarded = agents.find(({ engine }) => engine?.needsAuth);
  if (!guarded || settings.authenticate) return;
  throw new LonghaulError(
    "INVALID_OPTION",
    `The card of "${guarded.name}" requires authentication, and this server has none`,
    { hint: "Give the server authentication, or take securityRequirements out of the card" },
  );
}

/** A misspelt name would leave that agent under the general policy, which may be a shorter one. */
function refuseUnknownAgents(policies: readonly RetentionPolicy[], agents: readonly Agent[]): void {
  const names = agents.map(({ name }) => name);
  const stray = policies.find(({ agent }) => agent !== undefined && !names.includes(agent));
  if (!stray) return;
  throw new LonghaulError(
    "INVALID_OPTION",
    `A retention policy names "${stray.agent}", which is not served`,
    {
      hint: `The agents are ${names.join(", ")}`,
    },
  );
}
