import { AgentError } from "../agent/errors.ts";
import { readAddress, shown } from "../client/address.ts";
import type { RemoteAgent } from "../client/agent.ts";
import { connect } from "../client/connect.ts";
import type { ClientOptions, Credentials } from "../client/options.ts";
import type { AgentCard } from "../protocol/card.ts";
import { LonghaulError } from "../protocol/errors.ts";
import { withoutTokens } from "../protocol/masking.ts";
import type { NewTask } from "../store/rows.ts";
import type { Caller } from "../tasks/caller.ts";
import type { Environment } from "../tasks/core.ts";
import type { Intent } from "./hop.ts";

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

type Whose = Pick<NewTask, "owner" | "caller">;
type Named = Readonly<Record<string, RemoteOptions | Sibling>>;

/** Who a card is read as, before there is any task. */
const GATEWAY: Whose = { owner: "", caller: JSON.stringify({ id: "gateway" }) };

const CARD_LIFETIME_MS: number = 60_000;
const MAX_CONNECTIONS: number = 1000;
const REMEMBERED_TOKENS: number = 100;
const URL_PLACE: string = "remote URL";

/** An address without its secrets. A bare word could be a host, but is far more likely a name. */
export function addressLabel(to: string): string | undefined {
  return /[:/]/.test(to) ? shown(readAddress(to)).replace(/\/$/, "") : undefined;
}

/** Finds the agents that tasks delegate to. Their credentials stay here, and never reach the store. */
export class Remotes {
  readonly #environment: Environment;
  readonly #named: () => Named;
  /** So that a fan-out reads a card once. Oldest first. */
  readonly #connections: Map<string, { agent: Promise<RemoteAgent>; until: number }> = new Map();
  /** What each connection has been called with. */
  readonly #sent: WeakMap<RemoteAgent, () => unknown[]> = new WeakMap();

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

  async card(to: string): Promise<AgentCard> {
    return (await this.#open(this.#optionsOf(this.target(to)), GATEWAY)).card;
  }

  connect(target: Intent["target"], task: NewTask): Promise<RemoteAgent> {
    const now = this.#environment.clock.now();
    for (const [key, { until }] of this.#connections) {
      if (until > now && this.#connections.size < MAX_CONNECTIONS) break;
      this.#connections.delete(key);
    }

    const options = this.#optionsOf(target);
    const { owner, caller } = task;
    const key = JSON.stringify(["name" in target && target.name, options.url, owner, caller]);
    const known = this.#connections.get(key);
    if (known) return known.agent;

    const agent = this.#open(options, { owner, caller });
    this.#connections.set(key, { agent, until: now + CARD_LIFETIME_MS });
    agent.catch(() => this.#connections.delete(key));
    return agent;
  }

  /** For what an agent says, before it is stored or shown to a caller. */
  mask(agent: RemoteAgent, text: string): string {
    return withoutTokens(text, this.#sent.get(agent)?.() ?? []);
  }

  #optionsOf(target: Intent["target"]): Named[string] {
    if ("sealedUrl" in target)
      return { url: this.#environment.vault.unseal(URL_PLACE, target.sealedUrl) };
    this.label(target.name);
    return this.#named()[target.name] as Named[string];
  }

  async #open(remote: Named[string], task: Whose): Promise<RemoteAgent> {
    const { url, credentials, ...options }: RemoteOptions =
      "vouch" in remote ? { url: remote.url, credentials: () => remote.vouch(task) } : remote;
    const caller = JSON.parse(task.caller) as Caller;
    const { limits } = this.#environment;
    const { search, searchParams } = readAddress(url);
    // The last few: a function may give a new token for each request.
    let given = typeof credentials === "function" ? [] : [credentials];
    const sent = (): unknown[] => [
      ...[search, ...searchParams.values()],
      ...given.flatMap((each) => (typeof each === "object" ? Object.values(each) : each)),
    ];

    const agent = await connect(url, {
      ...options,
      credentials:
        typeof credentials === "function"
          ? async ({ refresh }) => {
              const next = await credentials({ caller, refresh });
              if (next && !given.includes(next))
                given = [next, ...given].slice(0, REMEMBERED_TOKENS);
              return next;
            }
          : credentials,
      // The follower retries, because its count of tries has to outlive the process.
      attempts: 1,
      giveUpAfter: 10_000,
      maxDelay: 5000,
      maxEventBytes: limits.eventBytes,
      // What the child made is recorded in the parent, as a step's result is.
      maxTaskBytes: limits.stepResultBytes,
    }).catch((error) => {
      // The client knows its headers for secrets, but not what was in the address.
      if (error instanceof LonghaulError) error.message = withoutTokens(error.message, sent());
      throw error;
    });
    this.#sent.set(agent, sent);
    return agent;
  }
}
