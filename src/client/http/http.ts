import { explain } from "../../protocol/errors.ts";
import { shown } from "../address.ts";
import { ClientError } from "../errors.ts";
import type { Credentials, Settings } from "../options.ts";
import type { TransportCall, Witness } from "../transport.ts";
import { Connection } from "./connection.ts";
import { waitingFor } from "./dispatcher.ts";
import { Reply } from "./reply.ts";

const MAX_REDIRECTS: number = 5;

export interface HttpRequest {
  method: string;
  url: URL;
  /** Sent as JSON. */
  body?: unknown;
  /** Throws if a URL may not be fetched. It is asked of the first, and of each redirect. */
  vet?: (url: URL) => void;
}

/** Makes HTTP requests. It is the one place that decides where credentials go. */
export class Http {
  readonly settings: Settings;
  readonly #trusted: ReadonlySet<string>;

  constructor(settings: Settings, trustedOrigins: readonly string[]) {
    this.settings = settings;
    this.#trusted = new Set(trustedOrigins);
  }

  trusts(url: URL): boolean {
    return this.#trusted.has(url.origin);
  }

  trustedOn(hostname: string): URL[] {
    const origins = [...this.#trusted].map((origin) => new URL(origin));
    return origins.filter((origin) => origin.hostname === hostname);
  }

  /** The headers that carry the caller's credentials; none for an origin that is not trusted. */
  async credentials(
    url: URL,
    refresh: boolean = false,
    witness?: Witness,
  ): Promise<Record<string, string>> {
    const { credentials } = this.settings;
    if (!this.trusts(url)) return {};

    try {
      const headers = asHeaders(
        typeof credentials === "function"
          ? await credentials({ origin: url.origin, refresh })
          : credentials,
      );
      if (witness) await witness(headers);
      return headers;
    } catch (cause) {
      throw new ClientError("CREDENTIALS_FAILED", `Cannot get credentials: ${explain(cause)}`, {
        hint: "Check the function given as credentials",
        cause,
      });
    }
  }

  credentialsWithin(
    connection: Connection,
    url: URL,
    refresh: boolean,
    { timeout, witness }: TransportCall,
  ): Promise<Record<string, string>> {
    return connection.wait(this.credentials(url, refresh, witness), timeout).catch((error) => {
      throw error?.code === "NO_RESPONSE" ? slowCredentials() : error;
    });
  }

  /** Resolves once the headers are in, whatever the status. */
  async open(request: HttpRequest, call: TransportCall): Promise<Reply> {
    let { url } = request;
    for (let redirects = 0; ; redirects++) {
      request.vet?.(url);
      let reply = await this.#fetch({ ...request, url }, call, false);
      if (reply.status === 401 && typeof this.settings.credentials === "function") {
        reply.close();
        reply = await this.#fetch({ ...request, url }, call, true);
      }

      // A browser hides a redirect that it was told not to follow, behind the status 0.
      if (reply.status !== 0 && !(reply.status >= 300 && reply.status < 400)) return reply;
      reply.close();
      const target = redirects < MAX_REDIRECTS && redirectTarget(request, reply);
      if (!target) {
        throw new ClientError("INVALID_ADDRESS", `${shown(url)} redirects, and was not followed`, {
          hint: "Use the address that it leads to",
        });
      }
      url = target;
    }
  }

  async #fetch(
    { method, url, body, vet }: HttpRequest,
    call: TransportCall,
    refresh: boolean,
  ): Promise<Reply> {
    const connection = new Connection(url, call.signal);
    const secrets = await this.credentialsWithin(connection, url, refresh, call);

    const headers = validHeaders({ ...call.headers, ...secrets });
    if (body !== undefined) headers.set("content-type", "application/json");
    // Left to follow a redirect, fetch would carry a body or an API key to any origin.
    const isHarmless = method === "GET" && this.settings.credentials === undefined && !vet;
    const { fetch: own, idleTimeout } = this.settings;
    const init: RequestInit = {
      method,
      headers,
      body: JSON.stringify(body),
      redirect: isHarmless ? "follow" : "manual",
      signal: connection.signal,
      // A `fetch` of the caller's own may have a dispatcher, which must not be replaced.
      ...(!own && waitingFor(Math.max(call.timeout, idleTimeout))),
    };
    const response = await connection.wait((own ?? fetch)(url.href, init), call.timeout);
    return new Reply(url, response, connection, secretsIn(secrets));
  }
}

/** A GET may lead anywhere. Any other request must be repeated as it was, at the same origin. */
function redirectTarget({ method }: HttpRequest, reply: Reply): URL | undefined {
  const location = reply.headers.get("location");
  if (!location || !URL.canParse(location, reply.url)) return undefined;

  const target = new URL(location, reply.url);
  if (method === "GET") return /^https?:$/.test(target.protocol) ? target : undefined;
  return reply.status >= 307 && target.origin === reply.url.origin ? target : undefined;
}

function asHeaders(credentials: Credentials | undefined): Record<string, string> {
  if (typeof credentials !== "string") return credentials ?? {};
  const value = credentials.trim();
  return value ? { authorization: value.includes(" ") ? value : `Bearer ${value}` } : {};
}

/** Without a scheme such as "Bearer", and without values so short that ordinary words would match. */
export function secretsIn(headers: Record<string, string>): string[] {
  return Object.values(headers)
    .map((value) => value.trim().replace(/^\w+ +/, ""))
    .filter((value) => value.length >= 6);
}

export function validHeaders(fields: Record<string, string>): Headers {
  const headers = new Headers();
  for (const [name, value] of Object.entries(fields)) {
    try {
      headers.set(name, value);
    } catch {
      // The platform's own message quotes the value.
      throw new ClientError("INVALID_OPTION", `The header ${JSON.stringify(name)} is not valid`, {
        hint: "Look for a line break or a character that is not ASCII",
      });
    }
  }
  return headers;
}

function slowCredentials(): ClientError {
  return new ClientError("CREDENTIALS_FAILED", "The credentials function did not answer in time", {
    hint: "Check the function given as credentials",
  });
}
