import { CARD_PATH, PROTOCOL_VERSION } from "../protocol/card.ts";
import type { Server } from "../server/serve.ts";

/** What is being served, and what to try first. */
export function banner({ url, agents }: Server): string {
  const width = Math.max(...agents.map(({ name }) => name.length));
  const first = agents[0]?.url;
  const message = { messageId: "1", role: "ROLE_USER", parts: [{ text: "hello" }] };

  return [
    `Longhaul is listening on ${url}`,
    "",
    ...agents.map((agent) => `  ${agent.name.padEnd(width)}  ${agent.url}`),
    "",
    "Try:",
    `  curl ${first}${CARD_PATH}`,
    `  curl -N ${first}/message:stream \\`,
    `    -H 'A2A-Version: ${PROTOCOL_VERSION}' -H 'Content-Type: application/json' \\`,
    `    -d '${JSON.stringify({ message })}'`,
    "",
  ].join("\n");
}
