import { isIPv6 } from "node:net";

/** A host that an operator has named. Without a port, it stands for every port. */
export interface HostRule {
  /** As a URL spells it. One that begins with `*.` stands for every name below the rest. */
  name: string;
  port: number | undefined;
}

/** Reads `HOST`, `HOST:PORT`, `*.DOMAIN` or a whole URL. Undefined if it is none of them. */
export function readHostRule(typed: string): HostRule | undefined {
  const text = isIPv6(typed.trim()) ? `[${typed.trim()}]` : typed.trim();
  // A path after a bare host is more likely a CIDR range, which this must not take for one address.
  const [, authority = text] = /^https?:\/\/([^/?#]*)/i.exec(text) ?? [];
  const [, star = "", host, port] =
    /^(\*\.)?(\[[\da-f:.]+\]|[^\s/:@*,?#\\]+)(?::(\d+))?$/i.exec(authority) ?? [];
  if (!host || !URL.canParse(`http://${host}:${port ?? ""}`)) return undefined;
  return { name: star + nameOf(new URL(`http://${host}`)), port: port ? Number(port) : undefined };
}

export function isNamed(rules: readonly HostRule[], url: URL): boolean {
  const host = nameOf(url);
  const used = Number(url.port || (url.protocol === "https:" ? 443 : 80));
  return rules.some(
    ({ name, port = used }) =>
      port === used && (name.startsWith("*.") ? host.endsWith(name.slice(1)) : host === name),
  );
}

/** The host's name or address, without the brackets of IPv6 or the root's dot. */
export function nameOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$|\.$/g, "");
}
