import { AsyncResource } from "node:async_hooks";
import { setTimeout as pause } from "node:timers/promises";
import type { Agent } from "../agent/define.ts";
import type { Escalation, Queues } from "../agent/escalation.ts";
import type { RemoteAgent } from "../client/agent.ts";
import { connect } from "../client/connect.ts";
import { hasCode } from "../client/errors.ts";
import { LonghaulError } from "../protocol/errors.ts";
import type { Caller } from "../tasks/caller.ts";
import { Vault } from "../tasks/vault.ts";
import { Activity } from "./activity.ts";
import { VirtualClock } from "./clock.ts";
import { type Fuse, Host, type HostOptions } from "./host.ts";
import { type AgentSource, makeAgent, type TestSettings } from "./options.ts";
import { Pace } from "./pace.ts";
import { StandIns } from "./stand-ins.ts";

/** How a crash test takes part in a run. */
export interface Saboteur {
  fuse: Fuse;
  /** The server is about to start again, and none of the authors' code is running. */
  onRestart(): Promise<void>;
  /** The server is about to touch the world, or has nothing left to replay. */
  onReplayed(): Promise<void>;
}

/** How long a restart waits for steps that ignore their signal, and for busy stand-ins. */
const DOWNTIME_MS: number = 250;
const CALLER_HEADER: string = "x-test-caller";

/** The agent's server and its stand-ins' server, on one clock. They start when first needed. */
export class Stage {
  readonly settings: TestSettings;
  readonly clock: VirtualClock = new VirtualClock();
  readonly standIns: StandIns;
  readonly activity: Activity = new Activity();
  readonly standInActivity: Activity = new Activity();
  readonly pace: Pace;
  readonly #source: AgentSource;
  readonly #saboteur: Saboteur | undefined;
  /** The test's own context, for code that must not be taken for the agent's. */
  readonly #scope: AsyncResource = new AsyncResource("Stage");
  /** The agent's, then the stand-ins' if there are any. */
  readonly #hosts: Host[] = [];
  readonly #clients: Map<string, RemoteAgent> = new Map();
  #ready: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  #crashes: number = 0;
  #agent: Agent | undefined;

  constructor(source: AgentSource, settings: TestSettings, saboteur?: Saboteur) {
    this.settings = settings;
    this.standIns = new StandIns(settings.delegates);
    this.#source = source;
    this.#saboteur = saboteur;
    this.pace = new Pace({
      clock: this.clock,
      hosts: this.#hosts,
      activities: [this.activity, this.standInActivity],
      ready: () => this.ready(),
    });
  }

  get host(): Host {
    return this.#hosts[0] as Host;
  }

  get standInHost(): Host {
    return this.#hosts[1] as Host;
  }

  /** Resolves once the agent's server is up. */
  async ready(): Promise<void> {
    if (this.#closing) {
      throw new LonghaulError("TEST_CLOSED", "The test agent has been closed", {
        hint: "Await each call before closing it",
      });
    }
    this.#ready ??= this.#open();
    await this.#ready;
  }

  /** Calls the agent as a client would: again, if a crash took the answer. */
  async call<T>(caller: Caller, use: (agent: RemoteAgent) => Promise<T>): Promise<T | undefined> {
    for (let isRepeat = false; ; isRepeat = true) {
      await this.ready();
      const crashes = this.#crashes;
      try {
        return await this.pace.during(this.#client(caller).then(use));
      } catch (error) {
        if (this.#crashes > crashes) continue;
        // The first try got through.
        if (isRepeat && hasCode(error, "UNSUPPORTED_OPERATION", "TASK_NOT_CANCELABLE")) return;
        throw (hasCode(error, "INTERNAL") && this.activity.replyError) || error;
      }
    }
  }

  /** Reaches the two servers, and nothing else. */
  readonly fetch: typeof fetch = async (address, init = {}) => {
    const url = new URL(address as string);
    const host = this.#hosts.find((each) => each.url === url.origin);
    if (host) return host.fetch(url, init);
    throw new LonghaulError("OUTSIDE_THE_TEST", `A test does not call ${url.origin}`);
  };

  close(): Promise<void> {
    this.#closing ??= (async () => {
      await this.#ready?.catch(() => {});
      for (const host of this.#hosts) await host.close();
    })();
    return this.#closing;
  }

  async #open(): Promise<void> {
    this.#hosts.push(await Host.open("agent", this.clock));
    this.settings.vault ??= await Vault.open(this.host.store, "the secret of a test");
    const agents = this.standIns.agents().map((agent) => this.standInActivity.watch(agent));
    if (agents.length > 0) {
      this.#hosts.push(await Host.open("stand-ins", this.clock));
      await this.standInHost.start(this.#options(agents, this.fetch));
    }
    await this.#start();
  }

  async #start(): Promise<void> {
    const agent = await makeAgent(this.#source);
    this.#agent = agent;
    // So that a send which a crash cut short can be repeated.
    const watched = this.activity.watch(this.standIns.confine({ ...agent, deduplicate: true }));

    const crashes = this.#crashes;
    const options = this.#options([watched], async (...request) => {
      if (this.#crashes === crashes) await this.#saboteur?.onReplayed();
      // The dead send nothing.
      return this.#crashes === crashes ? this.fetch(...request) : new Promise(() => {});
    });
    await this.host.start(options, this.#saboteur?.fuse, (stopped) => {
      this.#crashes++;
      this.#ready = this.#scope.runInAsyncScope(() => this.#recover(stopped));
      this.#ready.catch(() => {});
    });
  }

  async #recover(stopped: Promise<void>): Promise<void> {
    await stopped;
    // What is done from the restart on must be the replay's doing.
    const until = performance.now() + DOWNTIME_MS;
    const { activity, standInActivity: others } = this;
    const isCalm = (): boolean => !(activity.hasSteps || others.hasSteps || others.isOutsideSteps);
    await this.pace.quiet();
    while (!isCalm() && performance.now() < until) await pause(1);

    if (isCalm()) await this.#saboteur?.onRestart();
    await this.#start();
    await this.pace.until(() => !this.activity.isOutsideSteps || this.#closing !== undefined);
    await this.#saboteur?.onReplayed();
  }

  #options(agents: Agent[], send: typeof fetch): HostOptions {
    const { limits, log, caller, vault } = this.settings;
    return {
      agents,
      limits,
      log,
      vault,
      queues: this.#queues(),
      remotes: this.standIns.remotes(this.#hosts[1]?.url ?? "", send),
      authenticate: ({ headers }) =>
        headers[CALLER_HEADER] ? JSON.parse(decodeURI(`${headers[CALLER_HEADER]}`)) : caller,
    };
  }

  /** A notification is a step of the runtime's own. */
  #queues(): Queues {
    const queues = Object.entries(this.settings.queues ?? {}).map(([name, queue]) => {
      const notify = (escalation: Escalation): Promise<unknown> =>
        this.activity.during(escalation.signal, async () => {
          await this.#saboteur?.onReplayed();
          return queue.notify?.(escalation);
        });
      return [name, { ...queue, notify: this.#scope.bind(notify) }];
    });
    return Object.fromEntries(queues);
  }

  async #client(caller: Caller): Promise<RemoteAgent> {
    const required = this.#agent?.extensions?.filter((each) => each.required);
    const { extensions = required?.map(({ uri }) => uri) } = this.settings;
    const identity = encodeURI(JSON.stringify(caller));
    const options = {
      fetch: this.fetch,
      credentials: { [CALLER_HEADER]: identity },
      attempts: 1,
      extensions,
    };
    const client = this.#clients.get(identity) ?? (await connect(this.host.url, options));
    this.#clients.set(identity, client);
    return client;
  }
}
