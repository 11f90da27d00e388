import { z } from "zod";
import { check, duration } from "../../agent/options.ts";
import type { Duration } from "../../protocol/duration.ts";
import { isLoopback } from "../../protocol/loopback.ts";
import { bearerToken, type Scheme, schemeName } from "./scheme.ts";

export interface JwtOptions {
  /** Exactly as tokens have it in `iss`. */
  issuer: string;
  /** A token's `aud` must have one of these. */
  audience: string | string[];
  /** For an issuer whose tokens have no `aud`: the claim to use, such as `client_id`. */
  audienceClaim?: string;
  /** By default it is read from the issuer's OpenID configuration. */
  jwksUrl?: string;
  /** A token must have them all. */
  scopes?: string[];
  /** The claims that become `caller.scopes`. Default `scope` and `scp`. */
  scopeClaims?: string[];
  /** The claim that becomes `caller.id`. Default `sub`. */
  idClaim?: string;
  /** The claim that becomes `caller.tenant`. A token without it is then refused. */
  tenantClaim?: string;
  /** Other claims to copy to the caller, and so to store with its tasks. */
  claims?: string[];
  /** By default, every one that has a public key. */
  algorithms?: Algorithm[];
  /** How far the issuer's clock may be from ours. Default 5 s. */
  clockTolerance?: Duration;
  /** Default `bearer`. */
  name?: string;
}

type Optional = "jwksUrl" | "tenantClaim" | "scopes";

export type JwtSettings = Required<Omit<JwtOptions, Optional | "clockTolerance">> &
  Pick<JwtOptions, Optional> & { clockTolerance: number };

/** Never `none` or an HMAC, for which a published key would serve as the secret. */
const ALGORITHMS = [
  ...["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
  ...["ES256", "ES384", "ES512", "EdDSA", "Ed25519"],
] as const;

type Algorithm = (typeof ALGORITHMS)[number];

/** What the server sets on a caller. A claim of such a name would pass for it. */
const RESERVED: readonly string[] = [
  ...["id", "scheme", "issuer", "scopes"],
  ...["tenant", "requestedTenant", "expiresAt"],
];

const NOT_SECURE: string = "Use an https:// URL; http:// is for loopback only";

/** Whoever can change the keys on their way here can be any caller. */
export const secureUrl: z.ZodType<string> = z.string().refine((text) => {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname } = new URL(text);
  return protocol === "https:" || (protocol === "http:" && isLoopback(hostname));
}, NOT_SECURE);

const word: z.ZodString = z.string().trim().min(1, "must not be empty");

const jwtOptions: z.ZodType<JwtSettings> = z
  .strictObject({
    issuer: word.regex(/^[ -~]{1,256}$/, "Use up to 256 characters of ASCII"),
    audience: z.union(
      [word, z.array(word).min(1)],
      "Name this server as tokens do, or one that is for any other service would open it",
    ),
    audienceClaim: word.default("aud"),
    jwksUrl: secureUrl.optional(),
    // Written but undefined, as from an unset variable, this or `tenantClaim` would drop a check.
    scopes: z.array(word.regex(/^[!#-[\]-~]+$/, "Give each scope by itself")).exactOptional(),
    scopeClaims: z.array(word).min(1, "Name at least one claim").default(["scope", "scp"]),
    idClaim: word.default("sub"),
    tenantClaim: word.exactOptional(),
    claims: z
      .array(word.refine((claim) => !RESERVED.includes(claim), "The server sets that itself"))
      .default([]),
    algorithms: z
      .array(z.enum(ALGORITHMS))
      .min(1)
      .default([...ALGORITHMS]),
    clockTolerance: duration.prefault("5s"),
    name: schemeName.default("bearer"),
  })
  .refine(({ issuer, jwksUrl }) => jwksUrl || secureUrl.safeParse(issuer).success, {
    path: ["issuer"],
    error: `${NOT_SECURE}. Or give jwksUrl`,
  });

/**
 * Admits the bearers of an issuer's tokens.
 *
 * @example
 * serve({ agents, authenticate: jwt({ issuer: "https://login.example.com", audience: "agents" }) });
 */
export function jwt(options: JwtOptions): Scheme {
  const settings = check(jwtOptions, options, "jwt");
  const { name, issuer, jwksUrl, scopes } = settings;

  return {
    name,
    // No scheme's name has a space in it.
    realm: `jwt ${issuer}`,
    declaration: jwksUrl
      ? { httpAuthSecurityScheme: { scheme: "Bearer", bearerFormat: "JWT" } }
      : { openIdConnectSecurityScheme: { openIdConnectUrl: discoveryUrl(issuer) } },
    scopes,
    challenge: "Bearer",

    async open(environment) {
      const tokens = new (await import("./tokens.ts")).Tokens(environment, settings);
      return ({ headers }) => {
        const token = bearerToken(headers);
        return token ? tokens.identify(token) : undefined;
      };
    },
  };
}

export function discoveryUrl(issuer: string): string {
  return `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
}
