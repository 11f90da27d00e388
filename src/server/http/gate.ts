import type { IncomingMessage } from "node:http";
import { isIP } from "node:net";
import { hostname } from "node:os";
import { ProtocolError } from "../../protocol/errors.ts";
import { isLoopback } from "../../protocol/loopback.ts";
import type { Settings } from "../options.ts";

const HOST: RegExp = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d{1,5})?$/i;

/** Decides whether a request may be served, and as whom. */
export class Gate {
  readonly #settings: Settings;
  readonly #publicUrl: URL | undefined;
  readonly #isLocal: boolean;
  readonly #names: Set<string | undefined>;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#publicUrl = settings.publicUrl === undefined ? undefined : new URL(settings.publicUrl);
    this.#isLocal = isLoopback(settings.host) && !this.#publicUrl;
    this.#names = new Set(["localhost", settings.host.toLowerCase(), this.#publicUrl?.hostname]);
    if (!this.#isLocal) this.#names.add(hostname().toLowerCase());
  }

  /**
   * Refuses what a web page could send: by a name that it has pointed here, or from its own origin,
   * unless that is one of `invited`.
   */
  admit({ headers: { host = "", origin } }: IncomingMessage, invited?: readonly string[]): void {
    const [, ipv6, other] = HOST.exec(host) ?? [];
    const name = (ipv6 ?? other ?? "").toLowerCase();
    const isOurs = this.#names.has(name) || (this.#isLocal ? isLoopback(name) : isIP(name) > 0);
    if (!isOurs) {
      throw new ProtocolError("FORBIDDEN", "The Host header does not name this server", {
        hint: "To be reached by that name, start the server with --public-url",
      });
    }

    if (origin === undefined || invited?.includes(origin)) return;
    if (origin !== `http://${host}` && origin !== this.#publicUrl?.origin) {
      throw new ProtocolError("FORBIDDEN", "Requests from another Origin are not accepted", {
        hint: "To let its pages call the agents, name it in the option cors",
      });
    }
  }

  /** Only for a request that was admitted: its Host is then one of ours. */
  baseUrl(request: IncomingMessage): string {
    return this.#settings.publicUrl ?? `http://${request.headers.host}`;
  }

  /** The request may be from another machine. */
  isExposed({ headers, httpVersion }: IncomingMessage): boolean {
    // A bare `proxy_pass` adds no header, but most versions of nginx then speak HTTP/1.0.
    return !this.#isLocal || httpVersion === "1.0" || Object.keys(headers).some(isFromProxy);
  }
}

function isFromProxy(header: string): boolean {
  return (
    header === "forwarded" ||
    header.startsWith("x-forwarded-") ||
    header === "x-real-ip" ||
    header === "via"
  );
}
