import {
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  type JsonWebKey,
  type KeyObject,
} from "node:crypto";
import { calculateJwkThumbprint, FlattenedSign, type JWK } from "jose";
import { LRUCache } from "lru-cache";
import { sdkForm, specifiedForm } from "../../client/card-forms.ts";
import { type AgentCard, CARD_KEYS_PATH, type CardSignature } from "../../protocol/card.ts";
import { explain, LonghaulError } from "../../protocol/errors.ts";
import type { Environment } from "../../tasks/core.ts";
import type { CardKey } from "./options.ts";

const SETTING: string = "card key";
const MAX_REMEMBERED: number = 4 * 1024 * 1024;

/** By a key's curve, or else its type. */
const ALGORITHMS: Readonly<Record<string, string>> = {
  "P-256": "ES256",
  "P-384": "ES384",
  "P-521": "ES512",
  Ed25519: "EdDSA",
  RSA: "RS256",
};

interface SigningKey {
  secret: KeyObject;
  published: JWK;
}

/** Signs cards (§8.4) with each of its keys, so that one can be replaced while clients pin another. */
export class CardSigner {
  readonly #keys: readonly SigningKey[];
  /** Anyone may ask for a card, so asking must not cost a signature. */
  readonly #signatures: LRUCache<string, CardSignature[]> = new LRUCache({
    maxSize: MAX_REMEMBERED,
    sizeCalculation: (_, signed) => signed.length,
  });

  private constructor(keys: readonly SigningKey[]) {
    this.#keys = keys;
  }

  static async open(environment: Environment, choice: true | CardKey[]): Promise<CardSigner> {
    const keys = choice === true ? [await storedKey(environment)] : choice;
    return new CardSigner(await Promise.all(keys.map(readKey)));
  }

  /** The JSON Web Key Set. */
  get published(): { keys: JWK[] } {
    return { keys: this.#keys.map(({ published }) => published) };
  }

  /** `otherForm` is signed as well, for verifiers that read the card another way. */
  async sign(card: AgentCard, baseUrl: string, otherForm?: string): Promise<AgentCard> {
    const jku = baseUrl + CARD_KEYS_PATH;
    const json = JSON.stringify(card);
    const signed = jku + json + (otherForm ?? "");
    let signatures = this.#signatures.get(signed);
    if (!signatures) {
      const served = JSON.parse(json);
      const forms = new Set([sdkForm(served), otherForm ?? [], specifiedForm(served)].flat());
      const payloads = [...forms].map((form) => Buffer.from(form));
      signatures = await Promise.all(
        payloads.flatMap((payload) => this.#keys.map((key) => signature(payload, key, jku))),
      );
      this.#signatures.set(signed, signatures);
    }
    return { ...card, signatures };
  }
}

async function signature(
  payload: Uint8Array,
  { secret, published: { alg, kid } }: SigningKey,
  jku?: string,
): Promise<CardSignature> {
  const jws = await new FlattenedSign(payload)
    .setProtectedHeader({ alg, typ: "JOSE", kid, jku })
    .sign(secret);
  return { protected: jws.protected as string, signature: jws.signature };
}

/** Made once for a store, and kept sealed in it, so every node signs with the same. */
async function storedKey({ store: { settings }, vault }: Environment): Promise<string> {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const fresh = privateKey.export({ format: "pem", type: "pkcs8" }) as string;
  return vault.unseal(SETTING, await settings.setOnce(SETTING, vault.seal(SETTING, fresh)));
}

async function readKey(given: CardKey, index: number): Promise<SigningKey> {
  try {
    const isPem = typeof given === "string";
    const secret = createPrivateKey(isPem ? given : { key: given as JsonWebKey, format: "jwk" });
    const jwk = createPublicKey(secret).export({ format: "jwk" }) as JWK;
    const kid = (!isPem && given.kid) || (await calculateJwkThumbprint(jwk));
    const alg = (!isPem && given.alg) || ALGORITHMS[jwk.crv ?? (jwk.kty as string)];
    const key = { secret, published: { ...jwk, kid, alg, use: "sig" } };
    // A key that cannot sign should stop start-up, not the first request for a card.
    await signature(new Uint8Array(), key);
    return key;
  } catch (error) {
    throw new LonghaulError(
      "INVALID_OPTION",
      `signCards[${index}] cannot sign: ${explain(error)}`,
      {
        hint: "Give a private EC, Ed25519 or RSA key, as PEM text or a JWK",
      },
    );
  }
}
