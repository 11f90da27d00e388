import { LRUCache } from "lru-cache";
import { AgentError } from "../agent/errors.ts";
import { readAddress, shown } from "../client/address.ts";
import type { RemoteAgent } from "../client/agent.ts";
import { connect } from "../client/connect.ts";
import type { ClientOptions, Credentials } from "../client/options.ts";
import type { AgentCard } from "../protocol/card.ts";
import { LonghaulError } from "../protocol/errors.ts";
import type { NewTask } from "../store/rows.ts";
import type { Caller } from "../tasks/caller.ts";
import type { Environment } from "../tasks/core.ts";
import type { Intent } from "./hop.ts";
import { Mask } from "./mask.ts";
import { Sent } from "./sent.ts";

/** An agent that tasks can delegate to by name. */
export interface RemoteOptions
  extends Pick<
    ClientOptions,
    | "trustedOrigins"
    | "binding"
    | "interfaceUrl"
    | "stream"
    | "extensions"
    | "pollInterval"
    | "idleTimeout"
    | "fetch"
  > {
  url: string;
  /** A token or headers. As a function it is told whose task it is, so that it can act as them. */
  credentials?:
    | Credentials
    | ((request: {
        caller: Caller;
        refresh: boolean;
      }) => Credentials | undefined | Promise<Credentials | undefined>);
}

/** Another agent of this server, which takes the server's word for whose task it is. */
export interface Sibling {
  url: string;
  vouch(task: Whose): Credentials;
}

/** An agent whose tasks, begun before they were followed here, may quote what it was once called with. */
export interface Observed extends RemoteOptions {
  formerCredentials?: readonly Credentials[];
}

/** One caller's line to one agent. */
export interface Connection {
  agent: Promise<RemoteAgent>;
  sent: Sent;
  /** A voucher never reaches the code of the agent that it is for, so it cannot be quoted. */
  isVouched: boolean;
}

type Whose = Pick<NewTask, "owner" | "caller" | "network">;
type Named = Readonly<Record<string, Observed | Sibling>>;

/** Who a card is read as, before there is any task. */
const GATEWAY: Whose = { owner: "", caller: JSON.stringify({ id: "gateway" }) };

const CARD_LIFETIME_MS: number = 60_000;
const MAX_CONNECTIONS: number = 1000;
const URL_PLACE: string = "remote URL";

/** An address without its secrets. A bare word could be a host, but is far more likely a name. */
export function addressLabel(to: string): string | undefined {
  return /[:/]/.test(to) ? shown(readAddress(to)).replace(/\/$/, "") : undefined;
}

/** Finds the agents that tasks delegate to. */
export class Remotes {
  readonly #environment: Environment;
  readonly #named: () => Named;
  /** So that a fan-out reads a card once. */
  readonly #connections: LRUCache<string, Connection & { until: number }> = new LRUCache({
    max: MAX_CONNECTIONS,
  });

  /** `named` is read when it is needed, since this server's own address is not known at first. */
  constructor(environment: Environment, named: () => Named) {
    this.#environment = environment;
    this.#named = named;
  }

  /** What to call an entry of `to`. Throws if it is neither a name nor a URL. */
  label(to: string): string {
    if (Object.hasOwn(this.#named(), to)) return to;
    const address = addressLabel(to);
    if (address) return address;

    const names = Object.keys(this.#named()).join(", ") || "none";
    throw new AgentError(
      "UNKNOWN_REMOTE",
      `There is no remote agent named "${to}"`,
      `Use a URL, or the name of a served agent or a remote (${names})`,
    );
  }

  target(to: string): Intent["target"] {
    return Object.hasOwn(this.#named(), to)
      ? { name: to }
      : { sealedUrl: this.#environment.vault.seal(URL_PLACE, to) };
  }

  /** Their options have changed. */
  reconnect(): void {
    this.#connections.clear();
  }

  /** To be stored and served, so without the secrets that it was read with. */
  async card(to: string): Promise<AgentCard> {
    const options = this.#optionsOf(this.target(to));
    const sent = new Sent(options.url);
    const mask = new Mask(() => sent.secrets);
    try {
      return mask.value((await this.#open(options, GATEWAY, sent)).card);
    } catch (error) {
      if (error instanceof LonghaulError) error.message = mask.text(error.message);
      throw error;
    }
  }

  connect(target: Intent["target"], { owner, caller, network }: Whose): Connection {
    const now = this.#environment.clock.now();
    const options = this.#optionsOf(target);
    // Only a voucher carries the network, so other remotes need no connection for each.
    const whose: Whose = { owner, caller, network: "vouch" in options ? network : null };
    const key = JSON.stringify(["name" in target && target.name, options.url, whose]);
    const known = this.#connections.get(key);
    if (known && known.until > now) return known;

    // The agent may still quote what an earlier connection sent.
    const sent = known?.sent ?? new Sent(options.url);
    const agent = this.#open(options, whose, sent);
    const connection = {
      agent,
      sent,
      isVouched: "vouch" in options,
      until: now + CARD_LIFETIME_MS,
    };
    this.#connections.set(key, connection);
    agent.catch(() => (connection.until = 0));
    return connection;
  }

  #optionsOf(target: Intent["target"]): Named[string] {
    if ("sealedUrl" in target)
      return { url: this.#environment.vault.unseal(URL_PLACE, target.sealedUrl) };
    this.label(target.name);
    return this.#named()[target.name] as Named[string];
  }

  async #open(remote: Named[string], task: Whose, sent: Sent): Promise<RemoteAgent> {
    const { limits } = this.#environment;
    const { url, ...options } =
      "vouch" in remote
        ? { url: remote.url, credentials: () => remote.vouch(task) }
        : noted(remote, task, sent);

    return connect(url, {
      ...options,
      // The follower retries, because its count of tries has to outlive the process.
      attempts: 1,
      giveUpAfter: 10_000,
      maxDelay: 5000,
      maxEventBytes: limits.eventBytes,
      // What the child made is recorded in the parent, as a step's result is.
      maxTaskBytes: limits.stepResultBytes,
    });
  }
}

/** The options as the client takes them, with each credential known to `sent` before it is used. */
function noted(
  { credentials, formerCredentials = [], ...options }: Observed,
  task: Whose,
  sent: Sent,
): ClientOptions & { url: string } {
  for (const each of formerCredentials) sent.note(each);
  if (typeof credentials !== "function") return { ...options, credentials: sent.note(credentials) };
  const caller = JSON.parse(task.caller) as Caller;
  return {
    ...options,
    credentials: async ({ refresh }) => sent.note(await credentials({ caller, refresh })),
  };
}
