import type { FastifyInstance, HTTPMethods } from "fastify";
import { ProtocolError } from "../../protocol/errors.ts";
import type { Principal } from "../../tasks/caller.ts";
import type { Auth } from "../auth/auth.ts";
import { SMALL_BODY_BYTES } from "../auth/occupancy.ts";
import { agentPath } from "../card.ts";
import type { Cards } from "../cards.ts";
import type { Settings } from "../options.ts";
import type { Service } from "../service.ts";
import type { Binding } from "./binding.ts";
import type { Exchange } from "./exchange.ts";
import type { Gate } from "./gate.ts";
import { jsonRpc } from "./json-rpc.ts";
import { closingOf } from "./pipelining.ts";
import { REST_ROUTES } from "./rest.ts";

export interface Site {
  app: FastifyInstance;
  gate: Gate;
  exchange: Exchange;
  auth: Auth;
  cards: Cards;
  settings: Settings;
}

/** Serves one agent under `prefix`: JSON-RPC at the prefix itself, and HTTP+JSON below it. */
export function routeAgent(site: Site, prefix: string, service: Service): void {
  const { app, gate, exchange, auth, settings } = site;
  const bind = (method: HTTPMethods[], url: string, binding: Binding): void => {
    app.route({
      method,
      url,
      // Before the body is read, so that a stranger cannot make the server hold one.
      onRequest: async (request, reply) => {
        gate.admit(request.raw, settings.cors);
        // A shared cache cannot tell that an API key makes the answer private.
        if (request.method === "GET") reply.header("cache-control", "no-store");
        const isExposed = gate.isExposed(request.raw);
        const address = isExposed ? request.socket.remoteAddress : undefined;
        const principal = await auth.identify({ headers: request.headers, isExposed, address });
        request.setDecorator("principal", principal);
        auth.occupancy.enter(principal, closingOf(reply.raw));

        const { tenant } = request.params as { tenant?: string };
        if (!prefix && tenant && tenant !== principal.caller.tenant) refuseAgentName(app, tenant);
      },
      preParsing: (request, _reply, body, done) => {
        const { "content-length": length, "transfer-encoding": chunked } = request.headers;
        if (!chunked && Number(length ?? 0) <= SMALL_BODY_BYTES) return done();
        done(null, auth.occupancy.meter(request.getDecorator<Principal>("principal"), body));
      },
      handler: async (request, reply) => {
        await exchange.serve(service, binding, request, reply);
        return reply;
      },
      errorHandler: (error: unknown, request, reply) => {
        if (error instanceof ProtocolError && (error.challenge || error.code === "UNAUTHENTICATED"))
          reply.header("www-authenticate", error.challenge ?? auth.challenge);
        exchange.refuse(error, binding.envelope(request), reply);
      },
    });
  };

  bind(["POST"], prefix || "/", jsonRpc);
  for (const { verbs, path, binding } of REST_ROUTES) {
    bind(verbs, prefix + path, binding);
    // A2A 0.3, whose paths these are, has no tenants.
    if (!path.startsWith("/v1/")) bind(verbs, `${prefix}/:tenant${path}`, binding);
  }
}

/** With `/agents` left out, the name would pass for a tenant, and the first agent would get the call. */
function refuseAgentName(app: FastifyInstance, name: string): void {
  const url = agentPath(name);
  if (!/^[\w.-]+$/.test(name) || !app.hasRoute({ method: "POST", url })) return;
  throw new ProtocolError("METHOD_NOT_FOUND", `"${name}" is an agent, and not a tenant of yours`, {
    hint: `Its paths begin with ${url}`,
  });
}
