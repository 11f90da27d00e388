import type { AgentCard } from "../../protocol/card.ts";
import { writeRequirements, writeSchemes } from "../../protocol/legacy/security.ts";
import { LEGACY_VERSION } from "../../protocol/legacy/version.ts";
import type { Metadata } from "../../protocol/types.ts";

/** gRPC is served in 1.0 only. */
const LEGACY_BINDINGS: readonly string[] = ["JSONRPC", "HTTP+JSON"];

/** Fields are only added, so a 1.0 reader sees the same card, and its signatures still hold. */
export function withLegacyFields(card: AgentCard): AgentCard & Metadata {
  const additionalInterfaces = card.supportedInterfaces
    .filter(({ protocolBinding }) => LEGACY_BINDINGS.includes(protocolBinding))
    .map(({ url, protocolBinding }) => ({ url, transport: protocolBinding }));

  return {
    ...withSecurity(card),
    skills: card.skills.map(withSecurity),
    securitySchemes: card.securitySchemes && writeSchemes(card.securitySchemes),
    protocolVersion: `${LEGACY_VERSION}.0`,
    url: additionalInterfaces[0]?.url,
    preferredTransport: additionalInterfaces[0]?.transport,
    additionalInterfaces,
    supportsAuthenticatedExtendedCard: card.capabilities.extendedAgentCard,
  };
}

function withSecurity<T extends { name: string; securityRequirements?: Metadata[] }>(holder: T): T {
  const { securityRequirements } = holder;
  return { ...holder, security: securityRequirements && writeRequirements(securityRequirements) };
}
