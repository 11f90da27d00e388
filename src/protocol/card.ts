/** The JSON shape of an agent card (§4.4). */

import type { Metadata } from "./types.ts";

export const PROTOCOL_VERSION: string = "1.0";
export const CARD_PATH: string = "/.well-known/agent-card.json";
/** Where a Longhaul server publishes the keys that sign its cards. */
export const CARD_KEYS_PATH: string = "/.well-known/card-keys.json";

export interface AgentInterface {
  url: string;
  protocolBinding: string;
  protocolVersion: string;
  tenant?: string;
}

export interface AgentExtension {
  uri: string;
  description?: string;
  required?: boolean;
  params?: Metadata;
}

export interface AgentCapabilities {
  streaming?: boolean;
  pushNotifications?: boolean;
  extendedAgentCard?: boolean;
  extensions?: AgentExtension[];
}

export interface AgentSkill {
  id: string;
  name: string;
  description: string;
  tags: string[];
  examples?: string[];
  inputModes?: string[];
  outputModes?: string[];
}

export interface AgentProvider {
  organization: string;
  url: string;
}

/** A JWS without its payload, which is the card (§8.4.2). */
export interface CardSignature {
  protected: string;
  signature: string;
  header?: Metadata;
}

export interface AgentCard {
  name: string;
  description: string;
  version: string;
  supportedInterfaces: AgentInterface[];
  capabilities: AgentCapabilities;
  defaultInputModes: string[];
  defaultOutputModes: string[];
  skills: (AgentSkill & { securityRequirements?: Metadata[] })[];
  provider?: AgentProvider;
  documentationUrl?: string;
  iconUrl?: string;
  securitySchemes?: Record<string, Metadata>;
  securityRequirements?: Metadata[];
  signatures?: CardSignature[];
}
