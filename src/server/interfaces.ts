import { type AgentInterface, PROTOCOL_VERSION } from "../protocol/card.ts";
import { agentPath } from "./card.ts";

export function httpInterfaces(agent: string, baseUrl: string): AgentInterface[] {
  return ["JSONRPC", "HTTP+JSON"].map((protocolBinding) => ({
    url: baseUrl + agentPath(agent),
    protocolBinding,
    protocolVersion: PROTOCOL_VERSION,
  }));
}
