import { hasCode } from "../../client/errors.ts";
import { grpcBinding } from "../../client/grpc/binding.ts";
import {
  type ClientOptions,
  connect,
  type Discovery,
  discover,
  type RemoteAgent,
} from "../../client/index.ts";
import type { AgentCard } from "../../protocol/card.ts";
import { LEGACY_VERSION } from "../../protocol/legacy/version.ts";
import type { Output } from "../output/output.ts";
import { fromFile, readCardFile } from "./card-file.ts";
import {
  credentialFlag,
  credentialHeaders,
  moveQueryKey,
  secretsOf,
  serviceParams,
} from "./credentials.ts";
import { inFlags, usageError } from "./failure.ts";
import type { ConnectionFlags } from "./flags.ts";
import { type Reference, readReference } from "./reference.ts";
import { lineLog, logged } from "./wire-log.ts";

const POLL_INTERVAL_MS: number = 2000;

/** The agent that the flags name, and the way that they say to reach it. */
export class Connection {
  readonly #flags: ConnectionFlags;
  readonly #output: Output;
  readonly #signal: AbortSignal;
  #card: AgentCard | undefined;
  #fetch: Promise<typeof fetch> | undefined;

  constructor(flags: ConnectionFlags, output: Output, signal: AbortSignal) {
    this.#flags = flags;
    this.#output = output;
    this.#signal = signal;
    for (const secret of secretsOf(flags)) output.conceal(secret);
  }

  /** The agent's address or file, without any password, to put in another command. */
  get reference(): string {
    const reference = this.#reference();
    if ("path" in reference) return reference.path;
    const { origin, pathname, search } = reference.url;
    return origin + pathname.replace(/^\/$/, "") + search;
  }

  /** The card, even of an agent that cannot be called. */
  async discover(): Promise<Discovery> {
    const reference = this.#reference();
    if ("path" in reference) return readCardFile(reference.path);

    const found = await discover(reference.url, await this.#options());
    for (const warning of found.warnings) this.#output.warn(warning);
    return found;
  }

  async connect(more: ClientOptions = {}): Promise<RemoteAgent> {
    const reference = this.#reference();
    const own = { ...(await this.#options()), ...more };
    const [url, options] =
      "url" in reference ? [reference.url, own] : fromFile(await readCardFile(reference.path), own);

    const agent = await preferring(this.#flags.transport ?? [], url, options);
    this.#card = agent.card;
    for (const warning of agent.warnings) this.#output.warn(inFlags(warning));
    if (this.#flags.debug) {
      const { protocolBinding, protocolVersion, url: at } = agent.endpoint;
      this.#output.note("Debug", `using ${protocolBinding} ${protocolVersion} at ${at}`);
    }
    return agent;
  }

  /** A `fetch` that obeys `--insecure` and `--debug`. */
  network(): Promise<typeof fetch> {
    this.#fetch ??= this.#makeFetch();
    return this.#fetch;
  }

  /** The error, told apart where the specification has two codes for one of the client's. */
  classify(error: unknown): unknown {
    if (hasCode(error, "CARD_NOT_FOUND") && /is (not JSON|JSON, but)/.test(error.message)) {
      return Object.assign(error, { code: "CARD_INVALID" });
    }
    const offersLegacy = hasCode(error, "NO_USABLE_INTERFACE") && / v?0\.[23]/.test(error.message);
    if (offersLegacy && this.#version() !== LEGACY_VERSION) {
      const hint = `To call it in A2A ${LEGACY_VERSION}, give --a2a-version ${LEGACY_VERSION}`;
      return Object.assign(error, { code: "VERSION_MISMATCH", hint });
    }
    if (!hasCode(error, "UNAUTHENTICATED", "FORBIDDEN")) return error;

    const reference = this.#reference();
    const hasLogin = "url" in reference && reference.url.username;
    if (hasLogin || this.#hasCredentials()) return error;
    const hint = `Give ${credentialFlag(this.#card)}`;
    return Object.assign(error, { code: "CREDENTIALS_MISSING", hint });
  }

  #reference(): Reference {
    if (this.#flags.agentCard) return readReference(this.#flags.agentCard);
    throw usageError("No agent was named", "Give -a URL, or set A2ACLI_AGENT_CARD");
  }

  #hasCredentials(): boolean {
    return Object.keys(credentialHeaders(this.#flags)).length > 0;
  }

  async #options(): Promise<ClientOptions> {
    const flags = this.#flags;
    return {
      // Asked before each request, so an API key goes where the card says once that is known.
      credentials: this.#hasCredentials() ? () => credentialHeaders(flags, this.#card) : undefined,
      extensions: this.#params("a2a-extensions"),
      // The client would fall back to 0.3, which here must be asked for (§13.2).
      protocolVersion: this.#version() === LEGACY_VERSION ? "0.3" : "1.0",
      trustedOrigins: flags.trustOrigin,
      interfaceUrl: flags.interfaceUrl,
      pollInterval: flags.pollInterval ?? POLL_INTERVAL_MS,
      maxEventBytes: flags.maxBytes,
      maxTaskBytes: flags.maxBytes,
      fetch: await this.network(),
      bindings: [
        grpcBinding({
          insecure: flags.insecure,
          anyHost: true,
          rewrite: (headers) => this.#rewrite(headers, headers),
          log: flags.debug ? lineLog(this.#output) : undefined,
        }),
      ],
      signal: this.#signal,
    };
  }

  #rewrite(headers: Headers, query: URLSearchParams | Headers): void {
    const version = this.#version();
    if (version && headers.has("a2a-version")) headers.set("a2a-version", version);
    moveQueryKey(headers, query);
  }

  #version(): string | undefined {
    return this.#flags.a2aVersion ?? this.#params("a2a-version").at(-1);
  }

  #params(wanted: string): string[] {
    return serviceParams(this.#flags).flatMap(([name, value]) => (name === wanted ? value : []));
  }

  async #makeFetch(): Promise<typeof fetch> {
    const { insecure, debug } = this.#flags;
    if (insecure) {
      const exposed = this.#hasCredentials() ? "YOUR CREDENTIALS" : "what is sent";
      this.#output.warn(`TLS certificates are not verified: anyone on the way can read ${exposed}`);
    }
    const network = insecure ? await unverifiedFetch() : fetch;
    const send = debug ? logged(network, this.#output) : network;

    return (address, init) => {
      const [url, headers] = [new URL(`${address}`), new Headers(init?.headers)];
      this.#rewrite(headers, url.searchParams);
      return send(url.href, { ...init, headers });
    };
  }
}

/** The first of the bindings that the card offers, and failing that the card's own first (§13.1). */
async function preferring(
  [binding, ...others]: string[],
  url: URL,
  options: ClientOptions,
): Promise<RemoteAgent> {
  try {
    return await connect(url, { ...options, binding });
  } catch (error) {
    if (!binding || !hasCode(error, "NO_USABLE_INTERFACE")) throw error;
    return preferring(others, url, options);
  }
}

async function unverifiedFetch(): Promise<typeof fetch> {
  const undici = await import("undici");
  const dispatcher = new undici.Agent({ connect: { rejectUnauthorized: false } });
  const send = undici.fetch as unknown as typeof fetch;
  return (url, init) => send(url, { ...init, dispatcher } as RequestInit);
}
