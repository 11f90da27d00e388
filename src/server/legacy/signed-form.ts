/**
 * What a 0.3 verifier takes a card's signature to cover. Version 0.3 does not say, so this is the
 * form of the official Python SDK: the 0.3 fields, less those that are empty or at their default.
 */

import type { AgentCard } from "../../protocol/card.ts";
import { canonicalJson } from "../../protocol/json.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { Metadata } from "../../protocol/types.ts";
import { withLegacyFields } from "./card.ts";

export function legacySignedForm(card: AgentCard): string {
  const hybrid = withLegacyFields(card);
  const schemes = Object.entries(hybrid.securitySchemes ?? {}).map(([name, scheme]) => [
    name,
    without(scheme, "type", ...Object.keys(card.securitySchemes?.[name] ?? {})),
  ]);
  const defaults = ["protocolVersion", "preferredTransport"];

  return canonicalJson(
    pruned({
      ...without(hybrid, "signatures", "supportedInterfaces", "securityRequirements", ...defaults),
      capabilities: without(hybrid.capabilities, "extendedAgentCard"),
      skills: hybrid.skills.map((skill) => without(skill, "securityRequirements")),
      securitySchemes: Object.fromEntries(schemes),
    }),
  );
}

function without(record: object, ...keys: string[]): Metadata {
  return Object.fromEntries(Object.entries(record).filter(([key]) => !keys.includes(key)));
}

/** Undefined if nothing is left. */
function pruned(value: unknown): unknown {
  if (Array.isArray(value)) {
    const items = value.map(pruned).filter((item) => item !== undefined);
    return items.length > 0 ? items : undefined;
  }
  if (!isRecord(value)) return value === "" || value === null ? undefined : value;

  const members = Object.entries(value)
    .map(([key, member]) => [key, pruned(member)])
    .filter(([, member]) => member !== undefined);
  return members.length > 0 ? Object.fromEntries(members) : undefined;
}
