/** Puts a server together, all but the socket that its HTTP requests arrive on. */

import type { FastifyInstance } from "fastify";
import type { Logger } from "pino";
import type { Webhooks } from "../push/operations.ts";
import { createPush } from "../push/push.ts";
import { parseLocation, type StoreLocation } from "../store/location.ts";
import type { Store } from "../store/store.ts";
import type { Clock } from "../tasks/clock.ts";
import { createCore } from "../tasks/core.ts";
import type { Stranded } from "../tasks/runtime.ts";
import { Auth } from "./auth/auth.ts";
import { agentPath } from "./card.ts";
import { Cards } from "./cards.ts";
import type { GrpcListener } from "./grpc/listener.ts";
import { type Hosted, host } from "./hosting.ts";
import { createApp } from "./http/app.ts";
import { Inspector } from "./inspector/inspector.ts";
import { httpInterfaces } from "./interfaces.ts";
import { openVault } from "./key.ts";
import { createLogger } from "./logger.ts";
import { createDesk } from "./operator/desk.ts";
import { loginUrl } from "./operator/page.ts";
import type { Settings } from "./options.ts";
import { Service } from "./service.ts";

/** What a server offers, whether it listens itself or is mounted in another. */
export interface Running {
  /** Each agent, with the address that callers should use. */
  readonly agents: readonly { name: string; description: string; url: string }[];
  /** Where tasks are kept, in words and with no password. */
  readonly storeName: string;
  /** Where gRPC listens, if it was asked for. */
  readonly grpcPort: number | undefined;
  /** The `host:port` that gRPC callers should use. */
  readonly grpcAddress: string | undefined;
  readonly log: Logger;
  /** Opens the dashboard's API and the metrics. Keep it out of logs. */
  readonly operatorToken: string;
  /** The dashboard, with the token in the fragment, which a browser sends nowhere. */
  readonly loginUrl: string;
  /** For operators: what became of deliveries, redrive, and key rotation. */
  readonly webhooks: Webhooks;
  /** Live tasks in the store whose agent or revision this server does not have. */
  stranded(): Promise<Stranded[]>;
  /** Stops running tasks, hands their leases back, ends streams and closes the store. */
  close(): Promise<void>;
}

/** Where HTTP requests come in. */
export interface Entrance {
  url: string;
  close(): Promise<void>;
}

/** Takes a store that is already open, and closes it with the server. */
export async function assemble<Way extends Entrance>(
  store: Store,
  settings: Settings,
  clock: Clock,
  open: (app: FastifyInstance) => Promise<Way>,
): Promise<Running & Way> {
  let grpc: GrpcListener | undefined;
  try {
    if (settings.grpcPort !== undefined) {
      grpc = await (await import("./grpc/listener.ts")).GrpcListener.open(settings);
    }
    return await start(store, settings, clock, open, grpc);
  } catch (error) {
    await grpc?.close();
    await store.close();
    throw error;
  }
}

async function start<Way extends Entrance>(
  store: Store,
  settings: Settings,
  clock: Clock,
  open: (app: FastifyInstance) => Promise<Way>,
  grpc: GrpcListener | undefined,
): Promise<Running & Way> {
  const location = parseLocation(settings.store);
  const vault = settings.vault ?? (await openVault(store, location, settings.secret));
  const log = createLogger(settings.log);
  const { s3, ...files } = settings.files;
  const shelf = s3 && (await (await import("../store/blobs/s3.ts")).S3Shelf.open(s3));
  const fileSettings = { ...files, shelf };
  const core = createCore({ store, vault, clock, log, limits: settings.limits, fileSettings });

  const auth = await Auth.open(core, settings);
  const cards = new Cards(settings, (agent, baseUrl) => [
    ...httpInterfaces(agent, baseUrl),
    ...(grpc ? [grpc.interfaceOf(agent, baseUrl)] : []),
  ]);
  const hosting = await host(core, settings);
  const { runtime, served } = hosting;
  const push = createPush(runtime, settings.webhooks, settings.lease);
  const serviceFor = ({ agent, handler }: Hosted): Service =>
    new Service({ runtime, configs: push.configs, auth, cards }, agent, handler);
  const services = served.map(serviceFor);

  // What the inspector connects to is for operators alone, so it gets no A2A routes.
  const operated = new Map(services.map((service) => [service.agent.name, service]));
  const inspector =
    settings.inspect &&
    new Inspector(core, [...operated.keys(), ...Object.keys(settings.remotes)], (name, ...remote) =>
      operated.set(name, serviceFor(hosting.observe(name, ...remote))),
    );
  await inspector?.restore(settings.inspect ?? []);

  for (const stranded of await runtime.stranded()) {
    log.warn(stranded, "tasks are stranded unless another node serves this agent and revision");
  }

  const desk = createDesk(runtime, operated, push.webhooks, inspector, settings);
  // No task runs until the port is ours.
  const entrance = await open(
    createApp({ desk, keys: push.keys, services, auth, cards, settings }),
  );
  const baseUrl = settings.publicUrl ?? entrance.url;
  core.files.links.baseUrl = baseUrl;
  grpc?.serve({ core, auth, services, baseUrl });
  hosting.start();
  desk.changes.start();
  push.outbox.start(services.map(({ agent }) => agent.name));

  let closing: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    await Promise.all([hosting.stop(), push.outbox.stop()]);
    await Promise.all([entrance.close(), grpc?.close()]);
    await runtime.retention.flushReceipts().catch(() => {});
    await store.close();
  };

  return {
    ...entrance,
    agents: services.map(({ agent: { name, description } }) => ({
      name,
      description,
      url: baseUrl + agentPath(name),
    })),
    storeName: nameOf(location),
    grpcPort: grpc?.port,
    grpcAddress: grpc?.address(baseUrl),
    log,
    operatorToken: desk.access.token,
    loginUrl: loginUrl(baseUrl, desk.access.token, services.length > 0 ? "" : "inspector"),
    webhooks: push.webhooks,
    stranded: () => runtime.stranded(),
    close: () => (closing ??= close()),
  };
}

function nameOf(location: StoreLocation): string {
  if (location.kind === "memory") return "memory, until the server stops";
  return location.kind === "sqlite" ? location.path : location.name;
}
