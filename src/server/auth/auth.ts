import type { IncomingHttpHeaders } from "node:http";
import { ProtocolError } from "../../protocol/errors.ts";
import { requiredId } from "../../protocol/spelling.ts";
import { anonymous, type Principal } from "../../tasks/caller.ts";
import type { Core } from "../../tasks/core.ts";
import type { AuthSettings } from "./options.ts";

/** What any binding knows of a request before reading its body. */
export interface Arrival {
  headers: IncomingHttpHeaders;
  /** It may be from another machine. */
  isExposed: boolean;
}

/** Says who a request is from, in the same way on every binding. */
export class Auth {
  readonly #settings: AuthSettings;

  private constructor(settings: AuthSettings) {
    this.#settings = settings;
  }

  static async open(_core: Core, settings: AuthSettings): Promise<Auth> {
    return new Auth(settings);
  }

  async identify({ headers, isExposed }: Arrival): Promise<Principal> {
    const { authenticate } = this.#settings;
    if (!authenticate) return anonymous(isExposed);

    const caller = await authenticate({ headers });
    if (!caller) throw new ProtocolError("UNAUTHENTICATED", "Credentials are missing or not valid");
    if (!requiredId.safeParse(caller.id).success) {
      throw new TypeError(
        "authenticate must return undefined or a caller whose id is printable text",
      );
    }
    return { caller, owner: caller.id, isStranger: false };
  }
}
