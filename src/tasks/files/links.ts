import { timingSafeEqual } from "node:crypto";
import type { Clock } from "../clock.ts";
import type { Vault } from "../vault.ts";

export const FILES_PATH: string = "/files";

const SCHEME: string = "longhaul-file:";
const REFERENCES: RegExp = /longhaul-file:([\da-f-]{36})\.([\da-f]{32})/g;
const LINK: RegExp = /\/files\/([\da-f-]{36})\?expires=(\d{1,12})&signature=([\da-f]{32})$/;

export interface Link {
  blobId: string;
  isExpired: boolean;
}

/**
 * The two names of a stored file. The log holds a reference, which never leaves the server.
 * Everyone else, agents too, sees a link: a signed URL that expires.
 */
export class Links {
  /** The server's own address, for links that are not made in answer to a request. */
  baseUrl: string = "";
  readonly #vault: Vault;
  readonly #clock: Clock;
  readonly #lifetime: number;

  constructor(vault: Vault, clock: Clock, lifetime: number) {
    this.#vault = vault;
    this.#clock = clock;
    this.#lifetime = lifetime;
  }

  /** It is tagged, so that text which a caller writes can never pass for one. */
  reference(blobId: string): string {
    return `${SCHEME}${blobId}.${this.#sign(blobId)}`;
  }

  /** Turns each reference in serialised JSON into a fresh link, without parsing it. */
  present(json: string, baseUrl: string = this.baseUrl): string {
    if (!json.includes(SCHEME)) return json;

    const expires = Math.ceil((this.#clock.now() + this.#lifetime) / 1000);
    return json.replace(REFERENCES, (text, blobId: string, tag: string) => {
      if (!this.#isSigned(blobId, tag)) return text;
      const signature = this.#sign(`${blobId} ${expires}`);
      return `${baseUrl}${FILES_PATH}/${blobId}?expires=${expires}&signature=${signature}`;
    });
  }

  /** Undefined unless a node of this store signed it. */
  read(url: string | undefined): Link | undefined {
    const [, blobId, expires, signature] = LINK.exec(url ?? "") ?? [];
    if (!blobId || !this.#isSigned(`${blobId} ${expires}`, signature as string)) return undefined;
    return { blobId, isExpired: Number(expires) * 1000 <= this.#clock.now() };
  }

  #sign(text: string): string {
    return this.#vault.digest("file", text).slice(0, 32);
  }

  #isSigned(text: string, signature: string): boolean {
    return timingSafeEqual(Buffer.from(this.#sign(text)), Buffer.from(signature));
  }
}
