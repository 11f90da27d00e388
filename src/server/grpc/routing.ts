/**
 * gRPC has no path to tell agents apart by, so each is marked by its interface's `tenant`, which
 * clients repeat in every request (§8.3.2). A caller's own tenant may follow the mark.
 */

import { invalidField } from "../../protocol/errors.ts";
import type { Metadata } from "../../protocol/types.ts";
import type { Service } from "../service.ts";

const MARKED: RegExp = /^agent:([^/]*)\/?(.*)$/s;

export function markOf(agent: string): string {
  return `agent:${agent}`;
}

/** The agent that a request is for, by default the first, and its parameters without the mark. */
export function route(
  services: readonly Service[],
  params: Metadata,
): { service: Service; params: Metadata } {
  const [, name, tenant] = MARKED.exec(`${params.tenant}`) ?? [];
  const service = services.find(({ agent }) => name === undefined || agent.name === name);
  if (!service) {
    throw invalidField("tenant", "names no agent here", "Use the tenant in the agent's card");
  }
  if (name === undefined) return { service, params };
  return { service, params: { ...params, tenant: tenant || undefined } };
}
