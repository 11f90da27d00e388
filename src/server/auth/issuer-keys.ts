import { createLocalJWKSet, type JSONWebKeySet, type JWTVerifyGetKey } from "jose";
import { explain } from "../../protocol/errors.ts";
import type { Environment } from "../../tasks/core.ts";
import { discoveryUrl, type JwtSettings, secureUrl } from "./jwt.ts";

/** Keys of this age are fetched again behind the requests that still use them. */
const REFRESH_MS: number = 5 * 60_000;
/** However many tokens name keys that are not known, the issuer is asked no more often. */
const COOLDOWN_MS: number = 10_000;
const TIMEOUT_MS: number = 5000;

/** An issuer's keys as they were last seen. A failed fetch takes none of them away. */
export class IssuerKeys {
  readonly #environment: Pick<Environment, "clock" | "log">;
  readonly #settings: JwtSettings;
  #find: JWTVerifyGetKey = createLocalJWKSet({ keys: [] });
  #json: string | undefined;
  #triedAt: number = -Infinity;
  #staleAt: number = -Infinity;
  #fetching: Promise<void> | undefined;

  constructor(environment: Pick<Environment, "clock" | "log">, settings: JwtSettings) {
    this.#environment = environment;
    this.#settings = settings;
  }

  /** A new function whenever the keys have changed, so that what the old ones proved can be dropped. */
  async current(): Promise<JWTVerifyGetKey> {
    const overdue = this.#environment.clock.now() - this.#staleAt;
    // After a quiet spell a key may be long withdrawn, so the answer is waited for.
    if (overdue >= REFRESH_MS) return this.refreshed();
    if (overdue >= 0) void this.refreshed();
    return this.#find;
  }

  /** The keys after asking the issuer, unless it was asked a moment ago. Never rejects. */
  async refreshed(): Promise<JWTVerifyGetKey> {
    if (this.#environment.clock.now() - this.#triedAt >= COOLDOWN_MS) {
      this.#fetching ??= this.#fetch().finally(() => (this.#fetching = undefined));
    }
    await this.#fetching;
    return this.#find;
  }

  async #fetch(): Promise<void> {
    const { clock, log } = this.#environment;
    const { issuer, jwksUrl } = this.#settings;
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    try {
      const keys = await getJson<JSONWebKeySet>(
        jwksUrl ?? (await discover(issuer, signal)),
        signal,
      );
      const json = JSON.stringify(keys);
      if (json !== this.#json) this.#find = createLocalJWKSet(keys);
      this.#json = json;
      this.#staleAt = clock.now() + REFRESH_MS;
    } catch (error) {
      const problem = explain((error as Error).cause ?? error);
      log.warn({ issuer, problem }, "the issuer's keys could not be fetched");
      this.#staleAt = Math.max(this.#staleAt, clock.now() + COOLDOWN_MS);
    }
    this.#triedAt = clock.now();
  }
}

async function discover(issuer: string, signal: AbortSignal): Promise<string> {
  const found = await getJson<{ issuer?: string; jwks_uri?: string }>(discoveryUrl(issuer), signal);
  if (found.issuer !== issuer) throw new Error(`It calls itself ${JSON.stringify(found.issuer)}`);

  const { data: url } = secureUrl.safeParse(found.jwks_uri);
  if (!url) throw new Error("Its jwks_uri is missing, or not HTTPS");
  return url;
}

async function getJson<T>(url: string, signal: AbortSignal): Promise<T> {
  // A redirect could lead off HTTPS.
  const response = await fetch(url, { signal, redirect: "error" });
  if (response.ok) return (await response.json()) as T;
  await response.body?.cancel();
  throw new Error(`${url} answers with HTTP ${response.status}`);
}
