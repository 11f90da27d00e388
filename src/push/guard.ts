import { isIP } from "node:net";
import { LonghaulError } from "../protocol/errors.ts";
import type { Clock } from "../tasks/clock.ts";
import { Stopwatch } from "../tasks/stopwatch.ts";
import { isNamed, nameOf } from "./hosts.ts";
import type { WebhookSettings } from "./options.ts";
import { systemResolver } from "./transport.ts";

/** Names that are private by definition: one label, or below a domain that is reserved for that. */
const PRIVATE_NAME: RegExp = /^[^.]*$|\.(localhost|localdomain|local|internal|home\.arpa)$/;

/** Look-ups share a few threads, so a busy host is looked up once in this time and not for each post. */
const REMEMBER_MS: number = 10_000;

/** Keeps callers from aiming the server's requests at its own network. */
export class Guard {
  readonly #settings: WebhookSettings;
  readonly #clock: Clock;
  readonly #lookups: Map<string, Promise<string[]>> = new Map();
  #remembering: Stopwatch | undefined;

  constructor(settings: WebhookSettings, clock: Clock) {
    this.#settings = settings;
    this.#clock = clock;
  }

  /** What the URL itself shows to be wrong, if anything. Nothing is looked up or contacted. */
  async objection(url: URL): Promise<string | undefined> {
    const { allow, only } = this.#settings;
    if (url.protocol !== "https:" && url.protocol !== "http:") return "must begin with https://";
    if (isNamed(allow, url)) return undefined;
    if (only && !isNamed(only, url)) return "names a host that this server sends no webhooks to";

    const name = nameOf(url);
    const isPrivate = isIP(name) ? !(await isPublic(name)) : PRIVATE_NAME.test(name);
    if (isPrivate) return "names a private host";
    return url.protocol === "http:" ? "uses plain HTTP" : undefined;
  }

  /** Where a request may connect. The URL is judged again, since the options may have changed. */
  async addresses(url: URL): Promise<string[]> {
    const objection = await this.objection(url);
    if (objection) throw refused(`The URL ${objection}`);

    const name = nameOf(url);
    if (isIP(name)) return [name];
    const addresses = await this.#lookUp(url.hostname);
    if (addresses.length === 0) throw refused(`${name} has no address`);
    if (isNamed(this.#settings.allow, url)) return addresses;

    for (const address of addresses) {
      if (!(await isPublic(address))) throw refused(`${name} has the private address ${address}`);
    }
    return addresses;
  }

  #lookUp(name: string): Promise<string[]> {
    if ((this.#remembering?.elapsed ?? Infinity) >= REMEMBER_MS) {
      this.#lookups.clear();
      this.#remembering = new Stopwatch(this.#clock);
    }

    let lookup = this.#lookups.get(name);
    if (!lookup) {
      lookup = (this.#settings.resolve ?? systemResolver)(name);
      this.#lookups.set(name, lookup);
      lookup.catch(() => this.#lookups.delete(name));
    }
    return lookup;
  }
}

async function isPublic(text: string): Promise<boolean> {
  const { default: ipaddr } = await import("ipaddr.js");
  const address = ipaddr.process(text);
  if (address.kind() === "ipv4") return address.range() === "unicast";

  // On a network with only IPv6, this is how every IPv4 host appears.
  if (address.match(ipaddr.parseCIDR("64:ff9b::/96"))) {
    return isPublic(address.toByteArray().slice(12).join("."));
  }
  return address.range() === "unicast" && address.match(ipaddr.parseCIDR("2000::/3"));
}

function refused(message: string): LonghaulError {
  return new LonghaulError("WEBHOOK_REFUSED", message);
}
