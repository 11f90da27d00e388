import { createCipheriv, createDecipheriv, hash, randomBytes, scryptSync } from "node:crypto";
import { LonghaulError } from "../protocol/errors.ts";
import type { Store } from "../store/store.ts";

const CIPHER = "aes-256-gcm" as const;
const IV_BYTES: number = 12;
const TAG_BYTES: number = 16;
/** A copy of the store lets its holder try guesses, and a store keeps its key for good. */
const MIN_SECRET_LENGTH: number = 16;

/** The setting that holds `salt:fingerprint`. */
export const KEY_SETTING: string = "key";

/** Encrypts and signs with keys derived from `LONGHAUL_SECRET`. */
export class Vault {
  readonly #sealingKey: Buffer;
  readonly #signingKey: string;

  private constructor(secret: string, salt: string) {
    // Stretched, because people choose secrets that can be guessed.
    const keys = scryptSync(secret, salt, 64);
    this.#sealingKey = keys.subarray(0, 32);
    this.#signingKey = keys.toString("hex", 32);
  }

  /** Records the secret's fingerprint in a new store, and refuses any other secret from then on. */
  static async open(store: Store, secret: string): Promise<Vault> {
    const record = await store.settings.get(KEY_SETTING);
    if (record) return Vault.matching(record, secret);
    if (secret.length < MIN_SECRET_LENGTH) {
      const problem = `The secret of a new store must have at least ${MIN_SECRET_LENGTH} characters`;
      throw new LonghaulError("WEAK_SECRET", problem, {
        hint: "Make LONGHAUL_SECRET with `openssl rand -base64 32`",
      });
    }

    const salt = randomBytes(16).toString("hex");
    const vault = new Vault(secret, salt);
    const ours = `${salt}:${vault.#fingerprint()}`;
    const inForce = await store.settings.setOnce(KEY_SETTING, ours);
    return inForce === ours ? vault : Vault.matching(inForce, secret);
  }

  /** The vault of the store whose key setting is `record`. */
  static matching(record: string, secret: string): Vault {
    const [salt = "", fingerprint] = record.split(":");
    const vault = new Vault(secret, salt);
    if (vault.#fingerprint() === fingerprint) return vault;

    throw new LonghaulError("WRONG_SECRET", "LONGHAUL_SECRET is not the key of this store", {
      hint: "Use the secret, or the key file, that the store was created with",
    });
  }

  /** `place` says what the secret belongs to; it opens nowhere else. */
  seal(place: string, secret: string): string {
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv(CIPHER, this.#sealingKey, iv).setAAD(Buffer.from(place));
    const body = Buffer.concat([cipher.update(secret, "utf8"), cipher.final()]);
    return Buffer.concat([iv, cipher.getAuthTag(), body]).toString("base64");
  }

  unseal(place: string, sealed: string): string {
    const bytes = Buffer.from(sealed, "base64");
    const decipher = createDecipheriv(CIPHER, this.#sealingKey, bytes.subarray(0, IV_BYTES))
      .setAAD(Buffer.from(place))
      .setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
    const body = bytes.subarray(IV_BYTES + TAG_BYTES);
    return Buffer.concat([decipher.update(body), decipher.final()]).toString("utf8");
  }

  /** A keyed hash in hex. One made for one purpose is worthless for another. */
  digest(purpose: string, text: string): string {
    // SHA-512/256 cannot be extended, so a key in front makes it a MAC, at a third of HMAC's cost.
    return hash("sha512-256", `${this.#signingKey}${purpose}\n${text}`);
  }

  #fingerprint(): string {
    return this.digest("fingerprint", "").slice(0, 32);
  }
}
