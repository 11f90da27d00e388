import type { AgentSettings } from "../agent/define.ts";
import { createHandler } from "../agent/handler.ts";
import { ignoreStrayEndings } from "../agent/stray-endings.ts";
import type { Family } from "../delegation/child.ts";
import { createDelegate } from "../delegation/delegate.ts";
import { followerHandler } from "../delegation/follower.ts";
import { stopOrphans } from "../delegation/orphans.ts";
import { Remotes } from "../delegation/remotes.ts";
import type { Core } from "../tasks/core.ts";
import type { Handler } from "../tasks/handler.ts";
import { Runtime } from "../tasks/runtime.ts";
import type { Settings } from "./options.ts";

const ORPHAN_POLL_MS: number = 250;

export interface Hosting {
  runtime: Runtime;
  served: { agent: AgentSettings; handler: Handler }[];
  start(): void;
  stop(): Promise<void>;
}

/** The runtime for a server's agents, and for the mirrors of what they delegate. */
export function host(core: Core, agents: readonly AgentSettings[], settings: Settings): Hosting {
  const { queues, remotes, lease, retention } = settings;
  const delegate = createDelegate(() => family);
  const served = agents.map((agent) => ({
    agent,
    handler: createHandler(core, { agent, delegate, queues }),
  }));

  const handlers = [...served.map(({ handler }) => handler), followerHandler(core, () => family)];
  const runtime = new Runtime(core, handlers, lease);
  const family: Family = {
    core,
    signals: runtime.signals,
    remotes: new Remotes(core, remotes),
    wake: () => runtime.wake(),
  };

  let restoreRejections: (() => void) | undefined;
  const start = (): void => {
    restoreRejections = ignoreStrayEndings();
    runtime.start(retention);
    core.scheduler.every("stop orphaned tasks", ORPHAN_POLL_MS, () => stopOrphans(family));
  };
  return { runtime, served, start, stop: () => runtime.stop().finally(restoreRejections) };
}
