import { hash } from "node:crypto";
import type { AgentSettings } from "../../agent/define.ts";
import { CARD_PATH } from "../../protocol/card.ts";
import { versionOf } from "./exchange.ts";
import type { Site } from "./routes.ts";

/** Clients from before A2A 0.3 ask at the second. */
const CARD_PATHS: readonly string[] = [CARD_PATH, "/.well-known/agent.json"];

/** Serves an agent's public card under `prefix`. */
export function routeCard(site: Site, prefix: string, agent: AgentSettings): void {
  const { app, gate, auth, cards, settings } = site;
  const startedAt = new Date().toUTCString();
  const vary = settings.cors ? "A2A-Version, Origin" : "A2A-Version";

  for (const path of CARD_PATHS) {
    app.get(prefix + path, async (request, reply) => {
      gate.admit(request.raw, settings.cors);
      const asked = { baseUrl: gate.baseUrl(request.raw), version: versionOf(request) };
      const card = JSON.stringify(await cards.publicCard(agent, asked, auth.signer));
      const etag = `"${hash("sha256", card, "base64url")}"`;
      reply.headers({ etag, vary, "last-modified": startedAt, "cache-control": "max-age=60" });

      if (request.headers["if-none-match"]?.includes(etag)) return reply.code(304).send();
      return reply.type("application/json").send(card);
    });
  }
}
