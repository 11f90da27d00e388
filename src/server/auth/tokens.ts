import { decodeJwt, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from "jose";
import { LRUCache } from "lru-cache";
import { ProtocolError } from "../../protocol/errors.ts";
import { tenantName } from "../../protocol/requests.ts";
import { requiredId } from "../../protocol/spelling.ts";
import type { Clock } from "../../tasks/clock.ts";
import type { Environment } from "../../tasks/core.ts";
import { IssuerKeys } from "./issuer-keys.ts";
import type { JwtSettings } from "./jwt.ts";
import { asText, type Identity } from "./scheme.ts";

/** Characters of tokens, in all. */
const MAX_REMEMBERED: number = 16 * 1024 * 1024;

interface Proof {
  identity: Identity & { expiresAt: number };
  /** The issuer's keys when it was verified. */
  keys: JWTVerifyGetKey;
}

/** Verifies one issuer's tokens: each once, until it expires or the issuer's keys change. */
export class Tokens {
  readonly #clock: Clock;
  readonly #settings: JwtSettings;
  readonly #keys: IssuerKeys;
  readonly #proofs: LRUCache<string, Proof> = new LRUCache({
    maxSize: MAX_REMEMBERED,
    sizeCalculation: (_, token) => token.length,
  });

  constructor(environment: Pick<Environment, "clock" | "log">, settings: JwtSettings) {
    this.#clock = environment.clock;
    this.#settings = settings;
    this.#keys = new IssuerKeys(environment, settings);
  }

  /** Undefined if the token does not claim to be this issuer's. */
  async identify(token: string): Promise<Identity | undefined> {
    const known = this.#proofs.get(token);
    if (!known && issuerOf(token) !== this.#settings.issuer) return undefined;

    const keys = await this.#keys.current();
    if (known?.keys === keys && this.#clock.now() < known.identity.expiresAt) return known.identity;

    const proof = await this.#verify(token, keys);
    this.#proofs.set(token, proof);
    return proof.identity;
  }

  async #verify(token: string, keys: JWTVerifyGetKey): Promise<Proof> {
    const { issuer, audience, algorithms, clockTolerance } = this.#settings;
    let claims: JWTPayload;
    try {
      ({ payload: claims } = await jwtVerify(token, keys, {
        issuer,
        audience,
        algorithms,
        requiredClaims: ["exp"],
        clockTolerance: clockTolerance / 1000,
        currentDate: new Date(this.#clock.now()),
      }));
    } catch (error) {
      // The issuer may have rotated its keys, even under an old name or none.
      const mayBeNew =
        error instanceof errors.JWKSNoMatchingKey ||
        error instanceof errors.JWSSignatureVerificationFailed;
      const fresh = mayBeNew ? await this.#keys.refreshed() : keys;
      if (fresh !== keys) return this.#verify(token, fresh);
      throw invalidToken(faultOf(error));
    }
    return { identity: this.#identityOf(claims), keys };
  }

  #identityOf(claims: JWTPayload): Proof["identity"] {
    const { issuer, idClaim, tenantClaim, clockTolerance } = this.#settings;
    const id = requiredId.safeParse(asText(claims[idClaim])).data;
    const tenant = tenantClaim && tenantName.safeParse(asText(claims[tenantClaim])).data;
    if (!id) throw invalidToken("names no caller");
    if (tenantClaim && !tenant) throw invalidToken("names no tenant");

    const scopes = [claims.scope, claims.scp]
      .flat()
      .flatMap((each) => (typeof each === "string" ? each.split(" ") : []))
      .filter(Boolean);
    if (!this.#settings.scopes.every((scope) => scopes.includes(scope))) {
      const needed = this.#settings.scopes.join(" ");
      throw new ProtocolError("FORBIDDEN", "The token lacks a scope", {
        hint: `Ask the issuer for one with ${needed}`,
        challenge: `Bearer error="insufficient_scope", scope="${needed}"`,
      });
    }

    const copied = Object.fromEntries(this.#settings.claims.map((name) => [name, claims[name]]));
    const expiresAt = (claims.exp as number) * 1000 + clockTolerance;
    return { id, issuer, tenant, scopes, ...copied, expiresAt };
  }
}

/** Unverified: it only says whose keys to try. */
function issuerOf(token: string): string | undefined {
  try {
    return decodeJwt(token).iss;
  } catch {
    return undefined;
  }
}

/** In our own words, since the library's errors carry the token's content. */
function faultOf(error: unknown): string {
  if (error instanceof errors.JWTExpired) return "has expired";
  if (error instanceof errors.JWTClaimValidationFailed)
    return `has a missing or wrong ${error.claim} claim`;
  if (error instanceof errors.JOSEAlgNotAllowed) return "uses an algorithm that is not accepted";
  if (error instanceof errors.JWKSMultipleMatchingKeys) return "does not say which key signed it";
  return "is not signed by a known key of its issuer";
}

function invalidToken(fault: string): ProtocolError {
  const message = `The token ${fault}`;
  return new ProtocolError("UNAUTHENTICATED", message, {
    challenge: `Bearer error="invalid_token", error_description="${message}"`,
  });
}
