import { lookup } from "node:dns/promises";
import { type AddressInfo, isIPv6 } from "node:net";
import type { FastifyInstance } from "fastify";
import { LonghaulError } from "../../protocol/errors.ts";
import type { Settings } from "../options.ts";
import { Connections, connectionLimits } from "./connections.ts";

/** How long a shutdown waits for replies that are still being written. */
export const CLOSE_GRACE_MS: number = 2000;

export interface Listener {
  url: string;
  port: number;
  close(): Promise<void>;
}

export async function listen(app: FastifyInstance, settings: Settings): Promise<Listener> {
  const connections = new Connections(connectionLimits().http);
  app.server.on("connection", (socket) => connections.add(socket));

  try {
    // Given "localhost", Fastify would open a second server, whose connections we would never see.
    const { address } = await lookup(settings.host);
    await app.listen({ host: address, port: settings.port, backlog: 4096 });
  } catch (error) {
    await app.close();
    throw cannotListen(error as NodeJS.ErrnoException, settings);
  }

  const { port } = app.server.address() as AddressInfo;
  const host = ["0.0.0.0", "::"].includes(settings.host) ? "127.0.0.1" : settings.host;
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${port}`,
    port,
    close: () => close(app, connections),
  };
}

async function close(app: FastifyInstance, connections: Connections): Promise<void> {
  // A keep-alive connection becomes idle only once its last reply is out, so this is repeated.
  const sweep = setInterval(() => {
    app.server.closeIdleConnections();
    connections.closeUnused();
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
