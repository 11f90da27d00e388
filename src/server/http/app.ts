import Fastify, { type FastifyInstance } from "fastify";
import { CARD_KEYS_PATH } from "../../protocol/card.ts";
import { ProtocolError } from "../../protocol/errors.ts";
import { JWKS_PATH, type SigningKeys } from "../../push/keys.ts";
import { REQUEST_TIMEOUT_MS } from "../../tasks/limits.ts";
import type { Auth } from "../auth/auth.ts";
import { agentPath } from "../card.ts";
import type { Cards } from "../cards.ts";
import type { Desk } from "../operator/desk.ts";
import { routeOperators } from "../operator/routes.ts";
import type { Settings } from "../options.ts";
import type { Service } from "../service.ts";
import { routeCard } from "./card-routes.ts";
import { allowOrigins } from "./cors.ts";
import { Exchange } from "./exchange.ts";
import { routeFiles } from "./files.ts";
import { Gate } from "./gate.ts";
import { routeHealth } from "./health.ts";
import { closeWithConnection } from "./pipelining.ts";
import { restEnvelope } from "./rest.ts";
import { routeAgent, type Site } from "./routes.ts";
import { hangUpOnSilence } from "./silence.ts";

export interface AppParts {
  desk: Desk;
  keys: SigningKeys;
  services: readonly Service[];
  auth: Auth;
  cards: Cards;
  settings: Settings;
}

/** Everything that the server answers over HTTP. */
export function createApp({
  desk,
  keys,
  services,
  auth,
  cards,
  settings,
}: AppParts): FastifyInstance {
  const { runtime } = desk;
  const gate = new Gate(settings);
  const exchange = new Exchange(runtime.core, gate, settings.heartbeat);
  const app = Fastify({
    bodyLimit: settings.limits.requestBytes,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    exposeHeadRoutes: false,
    // No route has a schema, and Fastify's own compilers are a tenth of the start-up.
    schemaController: { compilersFactory: { buildValidator: unused, buildSerializer: unused } },
    routerOptions: {
      ignoreTrailingSlash: true,
      ignoreDuplicateSlashes: true,
      maxParamLength: 8192,
    },
    frameworkErrors: (error, request, reply) =>
      exchange.refuse(error, restEnvelope(request), reply),
  });

  app.decorateRequest("principal", null);
  app.addHook("onRequest", (request, reply, done) => {
    closeWithConnection(request.raw, reply.raw);
    hangUpOnSilence(request.raw, reply.raw, settings.limits.silenceMs);
    done();
  });
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  app.setErrorHandler((error, request, reply) =>
    exchange.refuse(error, restEnvelope(request), reply),
  );
  app.setNotFoundHandler((request) => {
    const path = request.url.split("?", 1)[0]?.slice(0, 200);
    throw new ProtocolError("METHOD_NOT_FOUND", `There is nothing at ${request.method} ${path}`, {
      hint: "An agent's card is at /agents/NAME/.well-known/agent-card.json, and the dashboard at /dashboard/",
    });
  });

  const site: Site = { app, exchange, gate, auth, cards, settings };
  routeHealth(app, runtime);
  routeOperators(site, desk);
  routeFiles(app, runtime.core.files, auth.occupancy);
  app.get(JWKS_PATH, () => keys.published());

  const { signer } = auth;
  if (settings.cors) allowOrigins(app, settings.cors);
  if (signer) app.get(CARD_KEYS_PATH, () => signer.published);
  const place = (prefix: string, service: Service): void => {
    routeCard(site, prefix, service.agent);
    routeAgent(site, prefix, service);
  };
  if (services[0]) place("", services[0]);
  for (const service of services) place(agentPath(service.agent.name), service);
  return app;
}

function unused(): never {
  throw new TypeError("Requests are validated by the service, not by a route's schema");
}
