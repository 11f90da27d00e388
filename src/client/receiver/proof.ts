/** How a post shows that it is from the agent, and meant for this receiver. */

import { createRemoteJWKSet, errors, type JWTVerifyGetKey, jwtVerify } from "jose";
import { ProtocolError } from "../../protocol/errors.ts";
import { WEBHOOKS_EXTENSION } from "../../protocol/extensions.ts";
import {
  audienceOf,
  SIGNATURE_ALGORITHM,
  SIGNATURE_HEADER,
  type SignedClaims,
  TOKEN_HEADER,
} from "../../protocol/webhooks.ts";
import type { RemoteAgent } from "../agent.ts";
import { ClientError } from "../errors.ts";
import type { Settings } from "./options.ts";

export type Header = (name: string) => string | undefined;

const CLOCK_SKEW_SECONDS: number = 30;
/** The least time between two fetches of the keys, however many unknown ones are named. */
const KEY_COOLDOWN_MS: number = 5000;

export class Proof {
  readonly #settings: Settings;
  readonly #keys: JWTVerifyGetKey | undefined;

  constructor({ card }: RemoteAgent, settings: Settings) {
    this.#settings = settings;
    const signing = card.capabilities.extensions?.find(({ uri }) => uri === WEBHOOKS_EXTENSION);
    if (signing) {
      const url = new URL(String(signing.params?.jwksUrl));
      this.#keys = createRemoteJWKSet(url, { cooldownDuration: KEY_COOLDOWN_MS });
    } else if (!settings.token) {
      throw new ClientError("INVALID_OPTION", `The agent "${card.name}" does not sign its posts`, {
        hint: "Give the receiver and the push configuration a token",
      });
    }
  }

  /** The card decides this and not the post, so leaving a signature off gains nothing. */
  get isSigned(): boolean {
    return this.#keys !== undefined;
  }

  /** All that can be checked before the body is read. Undefined if the agent does not sign. */
  async ofHeaders(header: Header): Promise<SignedClaims | undefined> {
    const { token, url, maxAge } = this.#settings;
    if (typeof token === "string") await requireToken(header, token);
    if (!this.#keys) return undefined;

    try {
      const verified = await jwtVerify<SignedClaims>(header(SIGNATURE_HEADER) ?? "", this.#keys, {
        algorithms: [SIGNATURE_ALGORITHM],
        audience: url && audienceOf(url),
        maxTokenAge: maxAge / 1000,
        clockTolerance: CLOCK_SKEW_SECONDS,
      });
      return verified.payload;
    } catch (error) {
      // Keys that cannot be fetched say nothing against the post.
      const isItsFault =
        error instanceof errors.JOSEError &&
        /^ERR_(JW[ST]_|JOSE_ALG|JOSE_NOT|JWKS_(NO|MULTIPLE)_)/.test(error.code);
      throw isItsFault ? forged(`The signature is not valid: ${error.message}`) : error;
    }
  }

  async ofBody(body: Uint8Array<ArrayBuffer>, claims: SignedClaims | undefined): Promise<void> {
    if (claims && claims.bodySha256 !== (await sha256(body))) {
      throw forged("The body is not the one that was signed");
    }
  }

  async ofTask(header: Header, taskId: string): Promise<void> {
    const { token, expects } = this.#settings;
    if (typeof token === "function") await requireToken(header, await token(taskId));
    if (expects && !(await expects(taskId))) {
      throw new ProtocolError("TASK_NOT_FOUND", "That task is not expected here");
    }
  }
}

/** The official SDK sends no token header when it has credentials to send, so either will do. */
async function requireToken(header: Header, token: string | undefined): Promise<void> {
  const given = [header(TOKEN_HEADER), header("authorization")?.replace(/^\S+ +/, "")];
  // Hashes are compared, so that the time it takes says nothing of the token.
  const hashOf = (text: string = ""): Promise<string> => sha256(new TextEncoder().encode(text));
  const [wanted, ...found] = await Promise.all([token, ...given].map((text) => hashOf(text)));
  if (!token || !found.includes(wanted as string)) throw forged("The token is missing or wrong");
}

async function sha256(bytes: Uint8Array<ArrayBuffer>): Promise<string> {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

function forged(message: string): ProtocolError {
  return new ProtocolError("UNAUTHENTICATED", message);
}
