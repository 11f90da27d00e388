import { type Readable, Transform } from "node:stream";
import { accountOf } from "../../tasks/account.ts";
import type { Principal } from "../../tasks/caller.ts";
import type { Limits } from "../../tasks/limits.ts";
import { Shares } from "../../tasks/shares.ts";
import type { Vault } from "../../tasks/vault.ts";
import type { Call, Outlet } from "../call.ts";
import { connectionLimits } from "../http/connections.ts";
import { networkOf, type Origin } from "./network.ts";
import { Hold, Unsent } from "./unsent.ts";

/** How many of the largest bodies may be arriving at once. */
const UPLOADS: number = 8;
/** The start of a body is not counted, so that uploads never keep a small request out. */
export const SMALL_BODY_BYTES: number = 16 * 1024;

/** What callers' requests hold of this node while they last. */
export class Occupancy {
  readonly #limits: Limits;
  readonly #vault: Vault;
  readonly #requests: Shares;
  readonly #requestLimit: string;
  readonly #bodies: Shares;
  readonly #unsent: Unsent;

  constructor(limits: Limits, vault: Vault) {
    this.#vault = vault;
    this.#limits = limits;
    const open = Math.min(limits.openRequests, connectionLimits().requests);
    const source = open < limits.openRequests ? "two thirds of ulimit -n" : "limits.openRequests";
    this.#requests = new Shares(open);
    this.#requestLimit = `the limit of ${open} open requests (${source})`;
    this.#bodies = new Shares(UPLOADS * limits.requestBytes);
    this.#unsent = new Unsent(limits.unsentBytes);
  }

  /** Counts a request as open until it closes, or throws if there is no room for it. */
  enter(principal: Principal, onClose: (callback: () => void) => void): void {
    const account = accountOf(principal);
    const refusal = this.#requests.refusal(account, this.#requestLimit);
    if (refusal) throw refusal;

    this.#requests.add(account, 1);
    onClose(() => this.#requests.add(account, -1));
  }

  /** Counts what is read for a call's reply, until it is released or the call closes. */
  hold(call: Call): Hold {
    return new Hold(this.#unsent, accountOf(call.principal), call);
  }

  /** The same for a download. Its link names no caller, so it is counted by its network. */
  holdAt(origin: Origin, outlet: Outlet): Hold {
    return new Hold(this.#unsent, networkOf(this.#vault, origin), outlet);
  }

  /** The body, counted by what has come and not by what is promised. It fails if there is no room. */
  meter(principal: Principal, body: Readable): Readable {
    const account = accountOf(principal);
    const limit = `the limit on bodies that are still arriving (${UPLOADS} times limits.requestBytes)`;
    let [received, held] = [0, 0];

    const metered = new Transform({
      transform: (chunk: Buffer, _encoding, done) => {
        received += chunk.length;
        // One that is too large is about to be refused for that.
        if (received <= SMALL_BODY_BYTES || received > this.#limits.requestBytes)
          return done(null, chunk);

        const refusal = this.#bodies.refusal(account, limit);
        held += chunk.length;
        this.#bodies.add(account, chunk.length);
        done(refusal, chunk);
      },
    });
    metered.once("close", () => {
      this.#bodies.add(account, -held);
      // The rest is thrown away, so that a client which is still sending gets to read its refusal.
      body.unpipe(metered).resume();
    });
    // Its reader stops listening once it has had enough.
    metered.on("error", () => {});
    body.once("error", (error) => metered.destroy(error));
    if (body.destroyed) metered.destroy(body.errored ?? undefined);
    return body.pipe(metered);
  }
}
