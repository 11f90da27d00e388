import { readAddress } from "../client/address.ts";
import type { Credentials } from "../client/options.ts";
import { type Spelling, secretsOfAddress, secretsOfCredentials } from "./secrets.ts";

/** A function may give new credentials for each request, and each is looked for in every event. */
const REMEMBERED: number = 100;

/** The secrets that one caller's requests have carried to one agent from this process, card and all. */
export class Sent {
  secrets: readonly Spelling[];
  /** The likeliest to be sent next. */
  latest: Credentials | undefined;
  readonly #ofAddress: Spelling[];
  /** Oldest first. */
  readonly #ofCredentials: Map<string, Spelling[]> = new Map();

  constructor(url: string) {
    this.#ofAddress = secretsOfAddress(readAddress(url));
    this.secrets = this.#ofAddress;
  }

  /** All that a request with these credentials gives away. */
  carriedBy(credentials: Credentials | undefined): Spelling[] {
    return this.#ofAddress.concat(secretsOfCredentials(credentials));
  }

  /** Gives the credentials back. */
  note(credentials: Credentials | undefined): Credentials | undefined {
    this.latest = credentials;
    const known = this.#ofCredentials;
    const key = JSON.stringify(credentials);
    if (!credentials || known.has(key)) return credentials;

    known.set(key, secretsOfCredentials(credentials));
    if (known.size > REMEMBERED) known.delete(known.keys().next().value as string);
    this.secrets = this.#ofAddress.concat(...known.values());
    return credentials;
  }
}
