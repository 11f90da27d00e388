import type { IncomingHttpHeaders } from "node:http";
import { isIP } from "node:net";
import ipaddr from "ipaddr.js";
import { forwardedBy } from "../../tasks/account.ts";
import type { Vault } from "../../tasks/vault.ts";

/** Some load balancers add the port: `192.0.2.1:80`, or `[2001:db8::1]:80`. */
const WITH_PORT: RegExp = /^(?:([\d.]+):\d+|\[(.+)\](?::\d+)?)$/;

export interface Origin {
  headers: IncomingHttpHeaders;
  /** Of the connection's other end, never what a header claims. A Unix socket has none. */
  address?: string;
}

/**
 * The account of a caller who is known only by where it calls from. A proxy adds its own peer to
 * the end of `X-Forwarded-For`. Anyone may claim to be one, since that only divides its own share.
 */
export function networkOf(vault: Vault, { headers, address = "" }: Origin): string {
  const digest = (party: string): string => vault.digest("network", party).slice(0, 16);
  const chain = String(headers["x-forwarded-for"] ?? "");
  const last = chain.slice(chain.lastIndexOf(",") + 1).trim();

  const peer = digest(partyAt(address));
  const caller = partyAt(last.replace(WITH_PORT, "$1$2"));
  return caller ? forwardedBy(peer, digest(caller)) : peer;
}

/** An IPv4 address, or the /64 that an IPv6 host chooses from. Empty if it is neither. */
function partyAt(text: string): string {
  // A zone may have characters that the parser refuses.
  const [address = ""] = text.split("%", 1);
  if (isIP(address) === 0) return "";
  const parsed = ipaddr.process(address);
  return parsed instanceof ipaddr.IPv6 ? parsed.parts.slice(0, 4).join(":") : parsed.toString();
}
