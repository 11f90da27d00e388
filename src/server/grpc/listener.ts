import { once } from "node:events";
import { type AddressInfo, createServer, type Server as NetServer, type Socket } from "node:net";
import { createSecureContext } from "node:tls";
import {
  logVerbosity,
  Server,
  ServerCredentials,
  ServerInterceptingCall,
  type ServerInterceptor,
  setLogVerbosity,
} from "@grpc/grpc-js";
import { asIs, RPCS, type Rpc } from "../../client/grpc/codec.ts";
import { type AgentInterface, PROTOCOL_VERSION } from "../../protocol/card.ts";
import { LonghaulError } from "../../protocol/errors.ts";
import { connectionLimits } from "../http/connections.ts";
import { CLOSE_GRACE_MS } from "../http/listener.ts";
import type { Settings } from "../options.ts";
import { Exchange, type GrpcParts } from "./exchange.ts";
import { markOf } from "./routing.ts";
import { Wire } from "./wire.ts";

/** Connections are limited in number, so one that only answers pings is not kept for ever. */
const IDLE_MS: number = 300_000;

/** The gRPC port. It is taken first, so that cards can name it, and answers from `serve` on. */
export class GrpcListener {
  readonly port: number;
  readonly #settings: Settings;
  readonly #socketServer: NetServer;
  readonly #credentials: ServerCredentials;
  readonly #sockets: Set<Socket> = new Set();
  #server: Server | undefined;
  #accept: (socket: Socket) => void = (socket) => socket.destroy();
  #isShared: boolean = false;

  private constructor(settings: Settings, socketServer: NetServer, credentials: ServerCredentials) {
    this.#settings = settings;
    this.#socketServer = socketServer;
    this.#credentials = credentials;
    this.port = (socketServer.address() as AddressInfo).port;
    socketServer.on("connection", (socket) => {
      this.#sockets.add(socket.once("close", () => this.#sockets.delete(socket)));
      this.#accept(socket);
    });
  }

  static async open(settings: Settings): Promise<GrpcListener> {
    const credentials = credentialsFrom(settings);
    // The library's own way to listen prints its errors, and leaves their codes out.
    const socketServer = createServer({ noDelay: true });
    socketServer.maxConnections = connectionLimits().grpc;
    socketServer.listen({ host: settings.host, port: settings.grpcPort, backlog: 4096 });
    await once(socketServer, "listening").catch((error) => {
      throw cannotListen(error, settings);
    });
    return new GrpcListener(settings, socketServer, credentials);
  }

  /** `host:port`, for a caller who reached the HTTP side at `baseUrl`. */
  address(baseUrl: string): string {
    return this.#settings.grpcAddress ?? `${new URL(baseUrl).hostname}:${this.port}`;
  }

  interfaceOf(agent: string, baseUrl: string): AgentInterface {
    return {
      url: this.address(baseUrl),
      protocolBinding: "GRPC",
      protocolVersion: PROTOCOL_VERSION,
      ...(this.#isShared && { tenant: markOf(agent) }),
    };
  }

  serve(parts: GrpcParts): void {
    // The library would print any metadata that it cannot read, credentials included.
    const { GRPC_NODE_VERBOSITY, GRPC_VERBOSITY } = process.env;
    if (!GRPC_NODE_VERBOSITY && !GRPC_VERBOSITY) setLogVerbosity(logVerbosity.NONE);

    const exchange = new Exchange(parts, this.#settings);
    const rpcs = new Map(Object.values(RPCS).map((rpc) => [rpc.path, rpc]));

    // Calls are served here and never passed on to a handler: only an interceptor can refuse
    // one before reading its request, and write many messages without waiting for each.
    const takeOver: ServerInterceptor = ({ path }, call) => {
      void exchange.serve(rpcs.get(path) as Rpc, new Wire(call, this.#settings.limits.silenceMs));
      return new ServerInterceptingCall(call, { start() {} });
    };
    const server = new Server({
      interceptors: [takeOver],
      "grpc.max_receive_message_length": this.#settings.limits.requestBytes,
      "grpc.keepalive_time_ms": this.#settings.heartbeat,
      "grpc.max_connection_idle_ms": IDLE_MS,
      "grpc.enable_channelz": 0,
    });
    for (const { path, isStream } of rpcs.values()) {
      server.register(path, () => {}, asIs, asIs, isStream ? "serverStream" : "unary");
    }

    this.#server = server;
    this.#accept = server.createConnectionInjector(this.#credentials).injectConnection;
    this.#isShared = parts.services.length > 1;
  }

  async close(): Promise<void> {
    const closed = once(this.#socketServer.close(), "close");
    this.#server?.tryShutdown(() => {});
    const giveUp = setTimeout(() => {
      for (const socket of this.#sockets) socket.destroy();
    }, CLOSE_GRACE_MS);
    await closed;
    clearTimeout(giveUp);
  }
}

function credentialsFrom({ grpcTls }: Settings): ServerCredentials {
  if (!grpcTls) return ServerCredentials.createInsecure();

  const [cert, key] = [Buffer.from(grpcTls.cert), Buffer.from(grpcTls.key)];
  try {
    createSecureContext({ cert, key });
  } catch (cause) {
    const problem = `Cannot use the gRPC certificate and key: ${(cause as Error).message}`;
    const hint = "Give a certificate chain and its own unencrypted key, both as PEM";
    throw new LonghaulError("INVALID_OPTION", problem, { hint, cause });
  }
  return ServerCredentials.createSsl(null, [{ cert_chain: cert, private_key: key }]);
}

function cannotListen(cause: NodeJS.ErrnoException, { host, grpcPort }: Settings): LonghaulError {
  const isInUse = cause.code === "EADDRINUSE";
  const why = isInUse ? "it is already in use" : cause.message;
  return new LonghaulError(
    isInUse ? "PORT_IN_USE" : "CANNOT_LISTEN",
    `Cannot serve gRPC on port ${grpcPort} of ${host}: ${why}`,
    { hint: "Check --host, or choose another port with --grpc-port", cause },
  );
}
