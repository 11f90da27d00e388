import type { IncomingHttpHeaders } from "node:http";
import { Keyring } from "../../agent/credential.ts";
import { recordError } from "../../agent/errors.ts";
import { LonghaulError, ProtocolError } from "../../protocol/errors.ts";
import { isLoopback } from "../../protocol/loopback.ts";
import { withoutTokens } from "../../protocol/masking.ts";
import { accountOf, peerOf } from "../../tasks/account.ts";
import { anonymous, type Caller, type Principal, type Sharing } from "../../tasks/caller.ts";
import type { Core } from "../../tasks/core.ts";
import type { Settings } from "../options.ts";
import type { CardSigner } from "./card-signer.ts";
import { principalOf } from "./identity.ts";
import { networkOf, type Origin } from "./network.ts";
import { Occupancy } from "./occupancy.ts";
import type { Allowance } from "./options.ts";
import { sharing, type TaskAction } from "./policy.ts";
import { RateLimit } from "./rate-limit.ts";
import type { Authenticate, Scheme } from "./scheme.ts";
import { vouchedFor } from "./voucher.ts";

/** What any binding knows of a request before reading its body. */
export interface Arrival extends Origin {
  /** It may be from another machine. */
  isExposed: boolean;
}

type OpenScheme = Scheme & { authenticate: Authenticate };

/** Says who a request is from and what they may do, in the same way on every binding. */
export class Auth {
  /** Proves to callers who the server is, if cards are signed. */
  readonly signer: CardSigner | undefined;
  readonly occupancy: Occupancy;
  readonly #core: Core;
  readonly #settings: Settings;
  readonly #schemes: readonly OpenScheme[];
  readonly #rate: RateLimit | undefined;

  private constructor(core: Core, settings: Settings, schemes: OpenScheme[], signer?: CardSigner) {
    const { callerLimits } = settings;
    this.signer = signer;
    this.occupancy = new Occupancy(settings.limits, core.vault);
    this.#core = core;
    this.#settings = settings;
    this.#schemes = schemes;
    this.#rate = callerLimits?.requests ? new RateLimit(core.clock, callerLimits.per) : undefined;
  }

  static async open(core: Core, settings: Settings): Promise<Auth> {
    refuseUnsafe(settings);
    const { authenticate = [], signCards } = settings;
    const schemes = await Promise.all(
      authenticate.map(async (scheme) => ({ ...scheme, authenticate: await scheme.open(core) })),
    );
    const signer = signCards
      ? await (await import("./card-signer.ts")).CardSigner.open(core, signCards)
      : undefined;
    return new Auth(core, settings, schemes, signer);
  }

  /** Also counts the request against its caller's rate. */
  async identify(arrival: Arrival): Promise<Principal> {
    const { headers, isExposed } = arrival;
    const hasSchemes = this.#schemes.length > 0;
    const delegate = vouchedFor(this.#core, headers);
    // A hop is part of a task that was counted when it came in.
    if (delegate && hasSchemes) return delegate;
    // Without identities it is as anonymous as its task, and does not count as from this server.
    if (delegate) return { ...anonymous(isExposed), network: delegate.network, isDelegate: true };

    const principal = hasSchemes ? await this.#authenticate(headers) : anonymous(isExposed);
    if (principal.isStranger) principal.network = networkOf(this.#core.vault, arrival);
    // A limit is counted against the peer, since a forged header must not escape it.
    this.#rate?.spend(
      peerOf(accountOf(principal)),
      allowed(this.#settings.callerLimits?.requests, principal.caller),
    );
    return principal;
  }

  /** Undefined if no task is shared. */
  sharing({ caller }: Principal, action: TaskAction): Sharing | undefined {
    const { policy } = this.#settings;
    return policy && sharing(policy, this.#core.log, caller, action);
  }

  liveTaskLimit({ caller, isOperator, isDelegate }: Principal): number {
    if (isOperator || isDelegate) return Infinity;
    return allowed(this.#settings.callerLimits?.liveTasks, caller);
  }

  /** For the `WWW-Authenticate` of a refusal that has none of its own. */
  get challenge(): string {
    return [...new Set(this.#schemes.map(({ challenge }) => challenge))].join(", ");
  }

  async #authenticate(headers: IncomingHttpHeaders): Promise<Principal> {
    for (const scheme of this.#schemes) {
      const identity = await discreetly(scheme.authenticate, headers);
      if (!identity) continue;

      const principal = principalOf(identity, scheme);
      if ((principal.expiresAt ?? Infinity) > this.#core.clock.now()) return principal;
      throw credentialsExpired();
    }
    throw new ProtocolError("UNAUTHENTICATED", "Credentials are missing or not valid", {
      challenge: this.challenge,
    });
  }
}

/** What it throws will be logged, and may quote the credential that it could not check. */
async function discreetly(
  authenticate: Authenticate,
  headers: IncomingHttpHeaders,
): Promise<Awaited<ReturnType<Authenticate>>> {
  try {
    return await authenticate({ headers });
  } catch (thrown) {
    if (thrown instanceof ProtocolError) throw thrown;
    const { name, code, message, stack } = recordError(thrown, new Keyring());
    const mask = (text: string): string => withoutTokens(text, Object.values(headers));
    throw Object.assign(new Error(mask(message)), { name, code, stack: mask(stack ?? message) });
  }
}

export function credentialsExpired(taskId?: string): ProtocolError {
  return new ProtocolError("UNAUTHENTICATED", "The credentials have expired", {
    taskId,
    hint: taskId && "The task goes on: subscribe to it with new ones",
  });
}

function allowed(allowance: Allowance | undefined, caller: Caller): number {
  const limit = typeof allowance === "function" ? allowance(caller) : (allowance ?? Infinity);
  if (limit >= 1) return limit;
  throw new TypeError("A function in callerLimits must return at least 1, or Infinity");
}

function refuseUnsafe(settings: Settings): void {
  const { authenticate, signCards, publicUrl, host } = settings;
  const option = (["policy", "extendedCard"] as const).find((name) => settings[name]);
  if (option && !authenticate) {
    throw new LonghaulError("INVALID_OPTION", `${option} needs callers who can be told apart`, {
      hint: "Set authenticate too",
    });
  }
  if (signCards && !publicUrl && !isLoopback(host)) {
    const problem = "signCards would vouch for whatever address a request names as its Host";
    throw new LonghaulError("INVALID_OPTION", problem, { hint: "Set publicUrl too" });
  }
}
