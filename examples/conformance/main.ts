/** What `npm run conformance-agent` runs. See docs/conformance.md. */

import { Command } from "commander";
import { type ServeOptions, type Server, serve, type WebhookOptions } from "longhaul";
import { conformanceAgent } from "./agent.ts";

interface Flags {
  port: number;
  grpcPort?: number;
  hybridCard?: boolean;
}

/** The kits register webhooks at example.com. Those are stored, and never looked up or posted to. */
const LOOPBACK_ONLY: WebhookOptions = {
  allow: ["localhost", "127.0.0.1", "::1"],
  only: ["example.com", "*.example.com"],
  resolve: async (name) => (name === "localhost" ? ["127.0.0.1"] : []),
};

/** The 1.0 kit refuses a card with the fields of 0.3, and wants the extended card with no credentials. */
const FOR_THE_1_0_KIT: ServeOptions = {
  legacyCard: false,
  authenticate: () => ({ id: "anyone" }),
  extendedCard: ({ description }) => ({ description: `${description} (extended card)` }),
};

const { port, grpcPort, hybridCard }: Flags = new Command("npm run conformance-agent --")
  .description("Serves the agent that the official A2A test kits expect")
  .option("--port <n>", "port for JSON-RPC and HTTP+JSON; 0 picks a free one", Number, 4100)
  .option("--grpc-port <n>", "serve gRPC too, on this port", Number)
  .option("--hybrid-card", "for the 0.3 kit: serve the default card, and keep tasks open")
  .parse()
  .opts();

const server: Server = await serve({
  agents: [conformanceAgent(hybridCard ? "0.3" : "1.0")],
  port,
  grpcPort,
  store: "memory",
  log: "warn",
  webhooks: LOOPBACK_ONLY,
  ...(hybridCard ? {} : FOR_THE_1_0_KIT),
});
console.log(`The conformance agent is listening on ${server.url}`);
