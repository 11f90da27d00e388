/** How a task proves whose it is to another agent of the same server, on any node. */

import type { IncomingHttpHeaders } from "node:http";
import type { NewTask } from "../../store/rows.ts";
import { type Caller, delegateOf, type Principal } from "../../tasks/caller.ts";
import type { Environment } from "../../tasks/core.ts";

const HEADER: string = "longhaul-voucher";

/** One is made for each request, so this need cover only the journey and the nodes' clocks. */
const LIFETIME_MS: number = 5 * 60_000;

type Issuer = Pick<Environment, "vault" | "clock">;

type Voucher = [owner: string, caller: Caller, expiresAt: number, network: string | null];

/** The headers for one request. The caller's own credential is not kept, and may have run out. */
export function vouch(
  { vault, clock }: Issuer,
  { owner, caller, network = null }: Pick<NewTask, "owner" | "caller" | "network">,
): Record<string, string> {
  const voucher: Voucher = [owner, JSON.parse(caller), clock.now() + LIFETIME_MS, network];
  return { [HEADER]: vault.seal(HEADER, JSON.stringify(voucher)) };
}

/** Undefined unless the request has a voucher that this store's key sealed a moment ago. */
export function vouchedFor(
  { vault, clock }: Issuer,
  { [HEADER]: sealed }: IncomingHttpHeaders,
): Principal | undefined {
  if (typeof sealed !== "string") return undefined;
  try {
    const [owner, caller, expiresAt, network] = JSON.parse(vault.unseal(HEADER, sealed)) as Voucher;
    return clock.now() < expiresAt ? delegateOf(owner, caller, network) : undefined;
  } catch {
    return undefined;
  }
}
