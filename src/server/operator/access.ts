import { timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { z } from "zod";
import { LonghaulError, ProtocolError } from "../../protocol/errors.ts";
import { read, requiredId } from "../../protocol/spelling.ts";
import type { Environment } from "../../tasks/core.ts";
import type { Vault } from "../../tasks/vault.ts";
import { bearerToken } from "../auth/scheme.ts";

/** Who acted, if no name was given. */
export const OPERATOR: string = "operator";

const SESSION_SECONDS: number = 7 * 24 * 60 * 60;
const TOKEN: RegExp = /^[!-~]{16,}$/;

const naming: z.ZodType<{ name: string }> = z.object({
  name: z
    .string()
    .trim()
    .max(100)
    .transform((name) => name || OPERATOR)
    .pipe(requiredId)
    .default(OPERATOR),
});

/** The token that was given or set in the environment, or else the one that follows from the store's key. */
function operatorToken(vault: Vault, given?: string): string {
  const token = (given ?? process.env.LONGHAUL_OPERATOR_TOKEN)?.trim();
  if (!token) return vault.digest("operator token", "").slice(0, 40);
  if (TOKEN.test(token)) return token;
  throw new LonghaulError(
    "INVALID_OPTION",
    "The operator token must be 16 or more ASCII characters, with no spaces",
    {
      hint: "Make one with `openssl rand -hex 20`",
    },
  );
}

/** Tells operators from everyone else. A session is a signed cookie, so every node honours it. */
export class Access {
  readonly token: string;
  readonly #environment: Environment;
  /** Browsers share cookies among a host's ports, so each deployment has a name of its own. */
  readonly #cookieName: string;

  constructor(environment: Environment, given?: string) {
    this.token = operatorToken(environment.vault, given);
    this.#environment = environment;
    this.#cookieName = `longhaul_${this.#sign("cookie name").slice(0, 8)}`;
  }

  /** The operator's name. Undefined for anyone else. */
  identify(headers: IncomingHttpHeaders): string | undefined {
    const bearer = bearerToken(headers);
    if (bearer !== undefined && this.#isSame(bearer, this.token)) {
      const bytes = Buffer.from(`${headers["longhaul-operator"] ?? ""}`, "latin1");
      return read(naming, { name: bytes.toString() }).name;
    }

    const session = new RegExp(`(?:^|; *)${this.#cookieName}=([\\w-]+)\\.(\\d+)\\.(\\w+)`);
    const [, name = "", expiresAt, signature = ""] = session.exec(headers.cookie ?? "") ?? [];
    const isValid =
      Number(expiresAt) > this.#environment.clock.now() &&
      this.#isSame(signature, this.#sign(`${name}.${expiresAt}`));
    return isValid ? Buffer.from(name, "base64url").toString() : undefined;
  }

  logIn(token: string, givenName: unknown, isSecure: boolean): { name: string; cookie: string } {
    if (!this.#isSame(token.trim(), this.token)) throw notAnOperator();
    const { name } = read(naming, { name: givenName });
    const expiresAt = this.#environment.clock.now() + SESSION_SECONDS * 1000;
    const claims = `${Buffer.from(name).toString("base64url")}.${expiresAt}`;
    const cookie = this.#cookie(`${claims}.${this.#sign(claims)}`, SESSION_SECONDS);
    return { name, cookie: isSecure ? `${cookie}; Secure` : cookie };
  }

  logOut(): string {
    return this.#cookie("", 0);
  }

  /** With no Path it is sent to the API alone, wherever a proxy has put that. */
  #cookie(value: string, seconds: number): string {
    return `${this.#cookieName}=${value}; Max-Age=${seconds}; HttpOnly; SameSite=Strict`;
  }

  /** The token is signed too, so a new one ends every session. */
  #sign(text: string): string {
    return this.#environment.vault.digest("operator session", `${this.token}\n${text}`);
  }

  #isSame(one: string, other: string): boolean {
    return timingSafeEqual(
      Buffer.from(this.#sign(`=${one}`)),
      Buffer.from(this.#sign(`=${other}`)),
    );
  }
}

export function notAnOperator(): ProtocolError {
  return new ProtocolError("UNAUTHENTICATED", "The operator token is missing or not valid", {
    hint: "Open the link that the server printed, or send Authorization: Bearer TOKEN",
  });
}
