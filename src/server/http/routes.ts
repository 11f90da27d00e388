import { createHash } from "node:crypto";
import type { FastifyInstance, HTTPMethods } from "fastify";
import { CARD_PATH } from "../../protocol/card.ts";
import type { Auth } from "../auth/auth.ts";
import type { Cards } from "../cards.ts";
import type { Settings } from "../options.ts";
import type { Service } from "../service.ts";
import type { Binding } from "./binding.ts";
import { type Exchange, versionOf } from "./exchange.ts";
import type { Gate } from "./gate.ts";
import { jsonRpc } from "./json-rpc.ts";
import { REST_ROUTES } from "./rest.ts";

export interface Site {
  app: FastifyInstance;
  gate: Gate;
  exchange: Exchange;
  auth: Auth;
  cards: Cards;
  settings: Settings;
}

/** Serves one agent under `prefix`: its card, JSON-RPC at the prefix itself, and HTTP+JSON below it. */
export function routeAgent(
  { app, gate, exchange, auth, cards }: Site,
  prefix: string,
  service: Service,
): void {
  const startedAt = new Date().toUTCString();

  app.get(prefix + CARD_PATH, (request, reply) => {
    gate.admit(request.raw);
    const card = JSON.stringify(
      cards.publicCard(service.agent, gate.baseUrl(request.raw), versionOf(request)),
    );
    const etag = `"${createHash("sha256").update(card).digest("base64url")}"`;
    reply.headers({ etag, "last-modified": startedAt, "cache-control": "max-age=60" });

    if (request.headers["if-none-match"]?.includes(etag)) reply.code(304).send();
    else reply.type("application/json").send(card);
  });

  const bind = (method: HTTPMethods[], url: string, binding: Binding): void => {
    app.route({
      method,
      url,
      // Before the body is read, so that a stranger cannot make the server hold one.
      onRequest: async (request) => {
        gate.admit(request.raw);
        const arrival = { headers: request.headers, isExposed: gate.isExposed(request.raw) };
        request.setDecorator("principal", await auth.identify(arrival));
      },
      handler: async (request, reply) => {
        await exchange.serve(service, binding, request, reply);
        return reply;
      },
      errorHandler: (error, request, reply) =>
        exchange.refuse(error, binding.envelope(request), reply),
    });
  };

  bind(["POST"], prefix || "/", jsonRpc);
  for (const { verbs, path, binding } of REST_ROUTES) bind(verbs, prefix + path, binding);
}
