import { type AddressInfo, isIPv6, type Socket } from "node:net";
import Fastify, { type FastifyInstance } from "fastify";
import { LonghaulError, ProtocolError } from "../../protocol/errors.ts";
import { JWKS_PATH, type SigningKeys } from "../../push/keys.ts";
import { agentPath } from "../card.ts";
import type { Desk } from "../operator/desk.ts";
import { routeOperators } from "../operator/routes.ts";
import type { Settings } from "../options.ts";
import type { Service } from "../service.ts";
import { Exchange } from "./exchange.ts";
import { routeFiles } from "./files.ts";
import { Gate } from "./gate.ts";
import { routeHealth } from "./health.ts";
import { restEnvelope } from "./rest.ts";
import { routeAgent, type Site } from "./routes.ts";

/** How long a client may take to send a request. Replies and streams have no limit. */
const REQUEST_TIMEOUT_MS: number = 300_000;
/** How long a shutdown waits for replies that are still being written. */
const CLOSE_GRACE_MS: number = 2000;

export interface Listener {
  url: string;
  port: number;
  close(): Promise<void>;
}

export async function listen(
  desk: Desk,
  keys: SigningKeys,
  services: readonly Service[],
  settings: Settings,
): Promise<Listener> {
  const app = createApp(desk, keys, services, settings);
  const sockets = new Set<Socket>();
  app.server.on("connection", (socket: Socket) => {
    sockets.add(socket.once("close", () => sockets.delete(socket)));
  });

  try {
    await app.listen({ host: settings.host, port: settings.port, backlog: 4096 });
  } catch (error) {
    await app.close();
    throw cannotListen(error as NodeJS.ErrnoException, settings);
  }

  const { port } = app.server.address() as AddressInfo;
  const host = ["0.0.0.0", "::"].includes(settings.host) ? "127.0.0.1" : settings.host;
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    port,
    close: () => close(app, sockets),
  };
}

function createApp(
  desk: Desk,
  keys: SigningKeys,
  services: readonly Service[],
  settings: Settings,
): FastifyInstance {
  const { runtime } = desk;
  const gate = new Gate(settings);
  const exchange = new Exchange(runtime.core, gate, settings.heartbeat);
  const app = Fastify({
    bodyLimit: settings.limits.requestBytes,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    exposeHeadRoutes: false,
    routerOptions: {
      ignoreTrailingSlash: true,
      ignoreDuplicateSlashes: true,
      maxParamLength: 8192,
    },
    frameworkErrors: (error, request, reply) =>
      exchange.refuse(error, restEnvelope(request), reply),
  });

  app.decorateRequest("principal", null);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  app.setErrorHandler((error, request, reply) =>
    exchange.refuse(error, restEnvelope(request), reply),
  );
  app.setNotFoundHandler((request) => {
    const path = request.url.split("?", 1)[0]?.slice(0, 200);
    throw new ProtocolError("METHOD_NOT_FOUND", `There is nothing at ${request.method} ${path}`, {
      hint: "An agent's card is at /agents/NAME/.well-known/agent-card.json",
    });
  });

  const site: Site = { app, exchange, gate, settings };
  routeHealth(app, runtime);
  routeOperators(site, desk);
  routeFiles(app, runtime.core.files);
  app.get(JWKS_PATH, () => keys.published());
  if (services[0]) routeAgent(site, "", services[0]);
  for (const service of services) routeAgent(site, agentPath(service.agent.name), service);
  return app;
}

async function close(app: FastifyInstance, sockets: ReadonlySet<Socket>): Promise<void> {
  // A keep-alive connection becomes idle only once its last reply is out, so this is repeated.
  const sweep = setInterval(() => {
    app.server.closeIdleConnections();
    // Clients open connections ahead of need, and Node does not count an unused one as idle.
    for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
  }, 10);
  const giveUp = setTimeout(() => app.server.closeAllConnections(), CLOSE_GRACE_MS);
  await app.close();
  clearInterval(sweep);
  clearTimeout(giveUp);
}

function cannotListen(error: NodeJS.ErrnoException, { host, port }: Settings): LonghaulError {
  if (error.code === "EADDRINUSE") {
    return new LonghaulError("PORT_IN_USE", `Port ${port} on ${host} is already in use`, {
      hint: "Stop what is using it, or choose another with --port",
    });
  }
  return new LonghaulError(
    "CANNOT_LISTEN",
    `Cannot listen on ${host}, port ${port}: ${error.message}`,
    {
      hint: "Check --host and --port",
      cause: error,
    },
  );
}
