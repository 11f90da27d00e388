/** The texts that a card's signature may be over. The server signs these, and the client checks them. */

import { AgentCard, canonicalizeAgentCard } from "@a2a-js/sdk";
import { canonicalJson } from "../protocol/json.ts";
import type { Metadata } from "../protocol/types.ts";

/** The fields that are REQUIRED and may well be empty. */
const OF_CARD: Readonly<Metadata> = {
  description: "",
  version: "",
  capabilities: {},
  supportedInterfaces: [],
  defaultInputModes: [],
  defaultOutputModes: [],
};
const OF_SKILL: Readonly<Metadata> = { description: "", tags: [] };
const FLOWS_WITH_SCOPES: readonly string[] = [
  "authorizationCode",
  "clientCredentials",
  "deviceCode",
];

interface ProtoJson {
  skills?: Metadata[];
  securitySchemes?: Record<string, { oauth2SecurityScheme?: { flows?: Record<string, Metadata> } }>;
}

/** That of §8.4.1: without unknown fields, or those at their default unless they are REQUIRED. */
export function specifiedForm(card: Metadata): string {
  const json = AgentCard.toJSON(AgentCard.fromJSON(card)) as ProtoJson;
  for (const { oauth2SecurityScheme } of Object.values(json.securitySchemes ?? {})) {
    for (const [name, flow] of Object.entries(oauth2SecurityScheme?.flows ?? {})) {
      if (FLOWS_WITH_SCOPES.includes(name)) flow.scopes ??= {};
    }
  }
  const skills = json.skills?.map((skill) => ({ ...OF_SKILL, ...skill })) ?? [];
  return canonicalJson({ ...OF_CARD, ...json, skills, signatures: undefined });
}

/** That of the official SDKs, which leave out every empty value. It covers schemes only in wire JSON. */
export function sdkForm(card: Metadata): string {
  return canonicalizeAgentCard(card as never);
}
