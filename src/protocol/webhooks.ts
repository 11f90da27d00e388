/** What a webhook post carries beside its body, for those who send one and those who receive it. */

import { readTraceparent } from "./traceparent.ts";

/** Where A2A servers put a push configuration's `token`. */
export const TOKEN_HEADER: string = "x-a2a-notification-token";

/** Holds a JWT whose claims are `SignedClaims`. */
export const SIGNATURE_HEADER: string = "longhaul-signature";

export const SIGNATURE_ALGORITHM: string = "ES256";

/** The query parameter of the ownership challenge. A receiver answers with its value. */
export const CHALLENGE_PARAMETER: string = "validationToken";

export interface SignedClaims {
  /** The webhook's URL, without its query. */
  aud: string;
  /** When this try was made, in seconds. */
  iat: number;
  taskId: string;
  generation: number;
  /** In hex. */
  bodySha256: string;
}

/** The query is left out, since it may be a secret. */
export function audienceOf(url: string | URL): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

export function traceIdOf(traceparent: string | undefined): string | undefined {
  return readTraceparent(traceparent)?.traceId;
}
