import { generateKeyPair, randomUUID } from "node:crypto";
import { promisify } from "node:util";
import type { JWK } from "jose";
import { SIGNATURE_ALGORITHM, type SignedClaims } from "../protocol/webhooks.ts";
import type { Environment } from "../tasks/core.ts";
import { Stopwatch } from "../tasks/stopwatch.ts";

export const JWKS_PATH: string = "/.well-known/jwks.json";

const SETTING: string = "webhook keys";
/** How soon a node learns that another has rotated. */
const REFRESH_MS: number = 5000;
/** How long a retired key stays published. */
const GRACE_MS: number = 60 * 60 * 1000;
const LIFETIME_SECONDS: number = 300;

type Key = JWK & { kid: string };

interface KeyRing {
  current: Key;
  /** Published before it is used, so that receivers who cache the keys have it by then. */
  next: Key;
  retired: { key: Key; until: number }[];
}

/** The keys that sign posts. They are made when first needed, and kept sealed in the store. */
export class SigningKeys {
  readonly #environment: Environment;
  #ring: Promise<KeyRing> | undefined;
  #sinceRead: Stopwatch | undefined;
  #jose: Promise<typeof import("jose")> | undefined;

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  async sign(claims: Omit<SignedClaims, "iat">): Promise<string> {
    this.#jose ??= import("jose");
    const [{ SignJWT }, { current }] = await Promise.all([this.#jose, this.#recent()]);
    const iat = Math.floor(this.#environment.clock.now() / 1000);
    return new SignJWT({ ...claims, iat, exp: iat + LIFETIME_SECONDS })
      .setProtectedHeader({ alg: SIGNATURE_ALGORITHM, kid: current.kid, typ: "JWT" })
      .sign(current);
  }

  /** The JSON Web Key Set. */
  async published(): Promise<{ keys: JWK[] }> {
    const { current, next, retired } = await this.#recent();
    const keys = [current, next, ...this.#unexpired(retired).map(({ key }) => key)];
    return {
      keys: keys.map(({ d: _, ...key }) => ({ ...key, alg: SIGNATURE_ALGORITHM, use: "sig" })),
    };
  }

  /** Gives the id of the key that signs from now on. `revoke` withdraws every earlier key at once. */
  async rotate(revoke: boolean): Promise<string> {
    const { store, clock } = this.#environment;
    for (;;) {
      const sealed = await this.#stored();
      const { current, next, retired } = this.#unseal(sealed);
      const retiring = { key: current, until: clock.now() + GRACE_MS };
      const ring = await (revoke
        ? newRing()
        : newRing(next, [retiring, ...this.#unexpired(retired)]));

      if (await store.settings.replace(SETTING, sealed, this.#seal(ring))) {
        this.#ring = undefined;
        return ring.current.kid;
      }
    }
  }

  #recent(): Promise<KeyRing> {
    if (!this.#ring || (this.#sinceRead?.elapsed ?? Infinity) >= REFRESH_MS) {
      this.#sinceRead = new Stopwatch(this.#environment.clock);
      this.#ring = this.#stored().then((sealed) => this.#unseal(sealed));
      this.#ring.catch(() => (this.#ring = undefined));
    }
    return this.#ring;
  }

  async #stored(): Promise<string> {
    const { settings } = this.#environment.store;
    return (await settings.get(SETTING)) ?? settings.setOnce(SETTING, this.#seal(await newRing()));
  }

  #unexpired(retired: KeyRing["retired"]): KeyRing["retired"] {
    return retired.filter(({ until }) => until > this.#environment.clock.now());
  }

  #seal(ring: KeyRing): string {
    return this.#environment.vault.seal(SETTING, JSON.stringify(ring));
  }

  #unseal(sealed: string): KeyRing {
    return JSON.parse(this.#environment.vault.unseal(SETTING, sealed)) as KeyRing;
  }
}

async function newRing(current?: Key, retired: KeyRing["retired"] = []): Promise<KeyRing> {
  return { current: current ?? (await newKey()), next: await newKey(), retired };
}

async function newKey(): Promise<Key> {
  const { privateKey } = await promisify(generateKeyPair)("ec", { namedCurve: "P-256" });
  return { ...privateKey.export({ format: "jwk" }), kid: randomUUID() };
}
