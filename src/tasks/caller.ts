import { ProtocolError, taskNotFound } from "../protocol/errors.ts";
import type { TaskRow } from "../store/rows.ts";
import type { Environment } from "./core.ts";

/** Who sent a task. It is stored with the task, so it must be plain JSON and hold no secret. */
export interface Caller {
  id: string;
  /** The name of the scheme that authenticated them. Ids are unique only within one. */
  scheme?: string;
  /** The tenant that their credential is for. */
  tenant?: string;
  /** The tenant that the request named, if the credential is for none. Nobody has vouched for it. */
  requestedTenant?: string;
  scopes?: string[];
  [claim: string]: unknown;
}

/** A caller, and how far the server can tell them from others. */
export interface Principal {
  caller: Caller;
  /** Scopes everything that they store. Empty for anonymous callers who name no tenant. */
  owner: string;
  /** Anonymous, where more than one person may be: the ids they hold are their only proof. */
  isStranger: boolean;
  /** A keyed digest of where a stranger calls from. It is their account, and proves nothing. */
  network?: string;
  /** When their credential stops being proof. */
  expiresAt?: number;
  /** An operator, acting for the owner. */
  isOperator?: boolean;
  /** One of the caller's tasks, delegating to another agent of this server. */
  isDelegate?: boolean;
}

// No id or tenant has a control character, so owners made of different parts always differ.
export const PART: string = "\x1f";
export const REQUESTED: string = "\x1e";
const DELEGATED: string = "\x1d";

export function anonymous(isStranger: boolean): Principal {
  return { caller: { id: "anonymous" }, owner: "", isStranger };
}

/** Of a principal or a task, whichever tenant it names. */
export function isAnonymous({ owner }: Pick<Principal, "owner">): boolean {
  return owner === "" || owner.startsWith(REQUESTED);
}

/** `realm` is whoever gives out the ids. */
export function ownerOf({ id, tenant = "" }: Caller, realm: string): string {
  return realm || tenant ? [id, realm, tenant].join(PART) : id;
}

/**
 * A task of `owner`, acting as its caller. What it starts is not the caller's to list, read or
 * answer, since the parent decides what they see of it, and is apart from other callers' hops.
 */
export function delegateOf(owner: string, caller: Caller, network: string | null): Principal {
  return {
    caller,
    owner: DELEGATED + owner,
    network: network ? DELEGATED + network : undefined,
    isStranger: false,
    isDelegate: true,
  };
}

/**
 * The principal of a request that names a tenant. If their credential is for none, the name only
 * divides their own tasks: it never leads to those of someone who really is in that tenant.
 */
export function inTenant(principal: Principal, tenant: string | undefined): Principal {
  const { caller, owner } = principal;
  if (tenant === undefined || tenant === caller.tenant) return principal;
  if (caller.tenant !== undefined) {
    throw new ProtocolError("FORBIDDEN", "The credentials are for another tenant", {
      hint: "Leave the tenant out of the request",
    });
  }
  return {
    ...principal,
    caller: { ...caller, requestedTenant: tenant },
    owner: owner + REQUESTED + tenant,
  };
}

/** Whether a task that is someone else's is open to the principal. */
export type Sharing = (task: TaskRow) => Promise<boolean>;

/** Another agent's task does not exist, nor does another caller's unless it is shared (§13.1). */
export async function findTask(
  { store }: Pick<Environment, "store">,
  principal: Principal,
  agent: string,
  id: string,
  isShared?: Sharing,
): Promise<TaskRow> {
  const task = await store.tasks.get(id);
  if (task?.agent === agent && (task.owner === principal.owner || (await isShared?.(task))))
    return task;
  throw taskNotFound(id);
}
