import { createSecureContext } from "node:tls";
import { Client, connectivityState, credentials, type ServiceError, status } from "@grpc/grpc-js";
import { describeDuration } from "../../protocol/duration.ts";
import { ClientError } from "../errors.ts";
import { abortable } from "../time.ts";
import { asIs } from "./codec.ts";
import type { Security, Target } from "./target.ts";

/** An unused connection is closed after this long, so a client needs no closing. */
const IDLE_MS: number = 30_000;
const CONNECT_TIMEOUT_MS: number = 10_000;

/** Changes nothing, and any answer to it shows that a server is there, UNIMPLEMENTED too. */
const PROBE_PATH: string = "/grpc.health.v1.Health/Check";

export interface ChannelSettings {
  maxMessageBytes: number;
  timeout: number;
  insecure: boolean | undefined;
}

/**
 * The connection to one target. A request is handed over only once it stands, so that a failure
 * before then is known to have delivered nothing.
 */
export class Channel {
  readonly #address: string;
  readonly #settings: ChannelSettings;
  #securities: Security[];
  #client: Client | undefined;
  #connecting: Promise<Client> | undefined;

  constructor({ address, securities }: Target, settings: ChannelSettings) {
    this.#address = address;
    this.#securities = securities;
    this.#settings = settings;
  }

  async ready(signal: AbortSignal | undefined): Promise<Client> {
    signal?.throwIfAborted();
    if (this.#client && stateOf(this.#client) === connectivityState.READY) return this.#client;
    this.#connecting ??= this.#connect().finally(() => (this.#connecting = undefined));
    return abortable(this.#connecting, signal);
  }

  /** Later calls get a new connection. Those under way on this one are left to finish. */
  retire(client: Client | undefined = this.#client): void {
    if (client !== this.#client) return;
    client?.close();
    this.#client = undefined;
  }

  /** Always with a new client: an old one would fail at once until its own backoff was over. */
  async #connect(): Promise<Client> {
    this.retire();
    const problems: string[] = [];
    for (const security of this.#securities) {
      const client = this.#open(security);
      const problem = await connected(client, Math.min(this.#settings.timeout, CONNECT_TIMEOUT_MS));
      if (problem === undefined) {
        if (security === "tls") this.#securities = [security];
        this.#client = client;
        return client;
      }

      client.close();
      problems.push(problem);
      if (/ECONNREFUSED|Name resolution/.test(problem)) break;
    }
    throw this.#unreachable(problems);
  }

  #open(security: Security): Client {
    const { insecure, maxMessageBytes } = this.#settings;
    // Node's own context, so that the same certificates are trusted as over HTTP.
    const protection =
      security === "tls"
        ? credentials.createFromSecureContext(createSecureContext(), {
            rejectUnauthorized: !insecure,
          })
        : credentials.createInsecure();
    // The scheme keeps a host named "unix" from being read as one.
    return new Client(`dns:${this.#address}`, protection, {
      "grpc.max_receive_message_length": maxMessageBytes,
      "grpc.client_idle_timeout_ms": IDLE_MS,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.enable_channelz": 0,
      "grpc.enable_retries": 0,
      "grpc.enable_http_proxy": 0,
      "grpc.service_config_disable_resolution": 1,
    });
  }

  #unreachable(problems: string[]): ClientError {
    const isTlsOnly = !this.#securities.includes("plaintext");
    const ofTls = problems.find((each) => /cert/i.test(each) || (isTlsOnly && /SSL/.test(each)));
    if (ofTls) {
      return new ClientError(
        "UNTRUSTED_CERTIFICATE",
        `No secure link to ${this.#address}: ${ofTls}`,
        { hint: "Check the server's certificate. If it has no TLS, set interfaceUrl to http://…" },
      );
    }
    return new ClientError("UNREACHABLE", `Cannot reach ${this.#address}: ${problems[0]}`, {
      hint: "Check the address, and that the agent is running",
    });
  }
}

/** Undefined if the server answers in time, and otherwise what went wrong. */
export function probe(client: Client, timeout: number): Promise<string | undefined> {
  const problemIn = (error: ServiceError | null): string | undefined =>
    error?.code === status.UNAVAILABLE || error?.code === status.DEADLINE_EXCEEDED
      ? error.details
      : undefined;
  return new Promise((resolve) => {
    const options = { deadline: Date.now() + timeout };
    client.makeUnaryRequest(PROBE_PATH, asIs, asIs, Buffer.alloc(0), options, (error) =>
      resolve(problemIn(error)),
    );
  });
}

/** Undefined once the client is connected, or why it cannot be. */
async function connected(client: Client, timeout: number): Promise<string | undefined> {
  const deadline = Date.now() + timeout;
  for (let state = stateOf(client, true); ; state = stateOf(client, true)) {
    if (state === connectivityState.READY) return undefined;
    if (state === connectivityState.TRANSIENT_FAILURE) {
      // The library gives its reason only to a call.
      const problem = await probe(client, timeout);
      return problem?.replace(/^.*Last error: (Error: )?|\s*\. Resolution note.*$/gs, "");
    }

    const lateness = await new Promise((resolve) =>
      client.getChannel().watchConnectivityState(state, deadline, resolve),
    );
    if (lateness) return `no connection within ${describeDuration(timeout)}`;
  }
}

function stateOf(client: Client, connects: boolean = false): connectivityState {
  return client.getChannel().getConnectivityState(connects);
}
