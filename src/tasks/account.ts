/** Accounts: what shares and limits are counted against. They say nothing of who may see a task. */

import type { AccountRange } from "../store/leases.ts";
import type { NewTask } from "../store/rows.ts";
import { PART, REQUESTED } from "./caller.ts";

/** Sorts before `PART`, so that a peer's range takes in the callers that it forwards. */
const FORWARDED: string = "\x1c";

/** Of a principal or a task. Naming a tenant does not change it. Empty for the local user. */
export function accountOf({ owner, network }: Pick<NewTask, "owner" | "network">): string {
  return network ?? upTo(REQUESTED, owner);
}

/** The account of a caller for whom `peer` says that it is a proxy. */
export function forwardedBy(peer: string, caller: string): string {
  return peer + FORWARDED + caller;
}

/** The account itself, unless it is a part of a proxy's. Only this much of one cannot be forged. */
export function peerOf(account: string): string {
  return upTo(FORWARDED, account);
}

/** The owners that an account has made by naming tenants. */
export function requestedOwners(account: string): AccountRange {
  return [account + REQUESTED, account + PART];
}

/** All that is counted against an account. */
export function rangeOf(account: string): AccountRange {
  return [account, account + PART];
}

function upTo(mark: string, text: string): string {
  const end = text.indexOf(mark);
  return end < 0 ? text : text.slice(0, end);
}
