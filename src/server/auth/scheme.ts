/** One way for callers to prove who they are. */

import type { IncomingHttpHeaders } from "node:http";
import { z } from "zod";
import { callback, check } from "../../agent/options.ts";
import { metadata } from "../../protocol/spelling.ts";
import type { Metadata } from "../../protocol/types.ts";
import type { Environment } from "../../tasks/core.ts";

/** A caller as a scheme gives them. Any other field is stored with their tasks. */
export interface Identity {
  id: string | number;
  tenant?: string | number | null;
  scopes?: string[];
  /** A number is in milliseconds since the epoch. Streams opened with the credential end then. */
  expiresAt?: Date | number | null;
  [claim: string]: unknown;
}

/**
 * Says who a request is from. Undefined leaves it to the next scheme, and after the last that
 * means 401. A `ProtocolError` that is thrown refuses it at once, in those words.
 */
export type Authenticate = (request: {
  headers: IncomingHttpHeaders;
}) => Identity | null | undefined | Promise<Identity | null | undefined>;

/** What `apiKeys`, `jwt` and `customScheme` give. */
export interface Scheme {
  /** Its key in the card, and its callers' `scheme`. Empty for a bare function. */
  readonly name: string;
  /** Whoever gives out the ids. It is part of each task's owner, so it must not change. */
  readonly realm: string;
  /** A `SecurityScheme` (§4.5.1). */
  readonly declaration?: Metadata;
  readonly scopes?: readonly string[];
  /** For `WWW-Authenticate`. */
  readonly challenge: string;
  open(environment: Pick<Environment, "clock" | "log">): Promise<Authenticate>;
}

export interface CustomSchemeOptions {
  name: string;
  /** What the card says: a `SecurityScheme` of A2A 1.0, as JSON. */
  declaration: Metadata;
  /** The `WWW-Authenticate` of a refusal. Default `Bearer`. */
  challenge?: string;
  authenticate: Authenticate;
}

/** Anything shorter could be part of a name by chance. */
const SHORTEST_TOKEN: number = 20;

const KINDS: readonly string[] = ["apiKey", "httpAuth", "oauth2", "openIdConnect", "mtls"].map(
  (kind) => `${kind}SecurityScheme`,
);

export const schemeName: z.ZodString = z
  .string()
  .regex(/^[\w.-]{1,64}$/, "Use up to 64 letters, digits, dots, dashes and underscores");

const customOptions: z.ZodType<CustomSchemeOptions> = z.strictObject({
  name: schemeName,
  declaration: metadata.refine(
    (declared) => KINDS.includes(Object.keys(declared).join()),
    `Give it one member, out of ${KINDS.join(", ")}`,
  ),
  challenge: z
    .string()
    .regex(/^[ -~]+$/, "Use printable ASCII")
    .optional(),
  authenticate: callback<Authenticate>(),
});

/**
 * Your own function, with what the card should say of it.
 *
 * @example
 * customScheme({
 *   name: "session",
 *   declaration: { httpAuthSecurityScheme: { scheme: "Bearer" } },
 *   authenticate: ({ headers }) => sessions.userOf(headers.authorization),
 * });
 */
export function customScheme(options: CustomSchemeOptions): Scheme {
  const { name, declaration, challenge, authenticate } = check(
    customOptions,
    options,
    "customScheme",
  );
  return { ...functionScheme(authenticate, challenge), name, realm: name, declaration };
}

export function functionScheme(authenticate: Authenticate, challenge: string = "Bearer"): Scheme {
  const guarded: Authenticate = async (request) => {
    const identity = await authenticate(request);
    const token = bearerToken(request.headers) ?? "";
    if (identity && token.length >= SHORTEST_TOKEN && JSON.stringify(identity).includes(token)) {
      throw new TypeError("authenticate returned the request's token, which would be stored");
    }
    return identity;
  };
  return { name: "", realm: "", challenge, open: async () => guarded };
}

export function bearerToken({ authorization = "" }: IncomingHttpHeaders): string | undefined {
  return /^bearer /i.test(authorization) ? authorization.slice(7).trim() : undefined;
}
