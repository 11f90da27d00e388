import ipaddr from "ipaddr.js";

/** What one party is taken to hold: an IPv4 address, or the /64 that an IPv6 host chooses from. */
export function networkOf(address: string): string {
  if (address.includes(".")) return address;
  // A zone may have characters that the parser refuses.
  return ipaddr.IPv6.parse(address.replace(/%.*/, "")).parts.slice(0, 4).join(":");
}
