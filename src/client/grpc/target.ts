/** Where a card's gRPC address leads, how safely, and with whose credentials. */

import { isLocal, readAddress } from "../address.ts";
import { ClientError } from "../errors.ts";
import type { Http } from "../http/http.ts";

export type Security = "plaintext" | "tls";

export interface Target {
  /** `host:port`. */
  address: string;
  /** To be tried in this order, which never leads from TLS to plaintext. */
  securities: Security[];
  /** The trusted origin, on the same host, whose credentials are sent. */
  origin: URL | undefined;
  isLocal: boolean;
}

/** `cardUrl` is where the card came from: one read over plain HTTP could have asked for anything. */
export function targetOf(url: string, cardUrl: URL, http: Http): Target {
  const [, scheme = "", authority = ""] = /^(?:(\w+):\/\/)?(?:[^/?#]*@)?([^/?#]*)/.exec(url) ?? [];
  const host = readAddress(`http://${authority}`);
  const port = /:(\d+)$/.exec(authority)?.[1] ?? (scheme === "http" ? "80" : "443");
  const onHost = http.trustedOn(host.hostname);
  // gRPC has a port of its own, which only a trusted origin's own card can vouch for.
  const origins = [
    ...onHost.filter((origin) => portOf(origin) === port),
    ...onHost.filter(({ origin }) => origin === cardUrl.origin),
  ];
  const plainOrigin = origins.find((origin) => origin.protocol === "http:" || isLocal(origin));

  let securities: Security[] = ["tls"];
  if (scheme === "http") securities = ["plaintext"];
  else if (!/^(https|grpcs)$/.test(scheme) && port !== "443") {
    const isKnownByTls = !plainOrigin && onHost.some(({ protocol }) => protocol === "https:");
    const mayBePlain = isLocal(host) || (cardUrl.protocol === "http:" && !isKnownByTls);
    if (mayBePlain) securities = ["plaintext", "tls"];
  }

  return {
    address: `${host.hostname}:${port}`,
    securities,
    origin: securities.includes("plaintext") ? plainOrigin : origins[0],
    isLocal: isLocal(host),
  };
}

function portOf({ port, protocol }: URL): string {
  return port || (protocol === "http:" ? "80" : "443");
}

/** A `fetch` of the caller's own may be what keeps the client from some hosts, and gRPC goes round it. */
export function requireKnownHost(target: Target, cardUrl: URL): void {
  if (target.origin || (target.isLocal && isLocal(cardUrl))) return;
  throw new ClientError(
    "UNTRUSTED_ORIGIN",
    `The card points to ${target.address} for gRPC, which would not go through the given fetch`,
    {
      hint: "If that address is right, add it, with its port, to trustedOrigins; or choose another binding",
    },
  );
}
