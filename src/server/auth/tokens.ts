import { decodeJwt, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify } from "jose";
import { LRUCache } from "lru-cache";
import { ProtocolError } from "../../protocol/errors.ts";
import { tenantName } from "../../protocol/requests.ts";
import { isRecord, requiredId } from "../../protocol/spelling.ts";
import type { Clock } from "../../tasks/clock.ts";
import type { Environment } from "../../tasks/core.ts";
import { asText } from "./identity.ts";
import { IssuerKeys } from "./issuer-keys.ts";
import type { JwtSettings } from "./jwt.ts";
import type { Identity } from "./scheme.ts";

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
    if (!known && !isFrom(this.#settings.issuer, token)) return undefined;

    const keys = await this.#keys.current();
    if (known?.keys === keys && this.#clock.now() < known.identity.expiresAt) return known.identity;

    const proof = await this.#verify(token, keys);
    this.#proofs.set(token, proof);
    return proof.identity;
  }

  async #verify(token: string, keys: JWTVerifyGetKey): Promise<Proof> {
    const { issuer, algorithms, clockTolerance } = this.#settings;
    let claims: JWTPayload;
    try {
      ({ payload: claims } = await jwtVerify(token, keys, {
        issuer,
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
    const { issuer, audience, audienceClaim, idClaim, tenantClaim, scopeClaims, clockTolerance } =
      this.#settings;
    const audiences = [claimAt(claims, audienceClaim)].flat();
    if (![audience].flat().some((ours) => audiences.includes(ours)))
      throw invalidToken(`has a missing or wrong ${encodeURI(audienceClaim)} claim`);

    const id = requiredId.safeParse(nameAt(claims, idClaim)).data;
    const tenant = tenantClaim && tenantName.safeParse(nameAt(claims, tenantClaim)).data;
    if (!id) throw invalidToken("names no caller");
    if (tenantClaim && !tenant) throw invalidToken("names no tenant, or several");

    const scopes = scopeClaims.flatMap((name) => scopesIn(claimAt(claims, name)));
    if (this.#settings.scopes?.some((scope) => !scopes.includes(scope))) {
      const needed = this.#settings.scopes.join(" ");
      throw new ProtocolError("FORBIDDEN", "The token lacks a scope", {
        hint: `Ask the issuer for one with ${needed}`,
        challenge: `Bearer error="insufficient_scope", scope="${needed}"`,
      });
    }

    const copied = Object.fromEntries(
      this.#settings.claims.map((name) => [name, claimAt(claims, name)]),
    );
    const expiresAt = (claims.exp as number) * 1000 + clockTolerance;
    return { id, issuer, tenant, scopes, ...copied, expiresAt };
  }
}

/** A dot leads into an object, unless the claim has that very name, as a URL does. */
function claimAt(claims: JWTPayload, name: string): unknown {
  return (
    claims[name] ??
    name.split(".").reduce<unknown>((at, key) => (isRecord(at) ? at[key] : undefined), claims)
  );
}

/** A list of one will do. Of several, none is the one that is meant. */
function nameAt(claims: JWTPayload, name: string): unknown {
  const [only, ...others] = [claimAt(claims, name)].flat();
  return others.length === 0 ? asText(only) : undefined;
}

/** An entry of a list stays whole: the role "Former admin" is not "admin". */
function scopesIn(claim: unknown): string[] {
  const entries: unknown[] = typeof claim === "string" ? claim.split(" ") : [claim].flat();
  return entries.filter((each): each is string => typeof each === "string" && each !== "");
}

function isFrom(issuer: string, token: string): boolean {
  const claimed = issuerOf(token);
  if (claimed !== `${issuer}/` && `${claimed}/` !== issuer) return claimed === issuer;
  throw invalidToken("names an issuer that differs from this server's by a trailing slash");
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
