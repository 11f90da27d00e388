import type { Logger } from "pino";
import { z } from "zod";
import type { Agent } from "../agent/define.ts";
import type { Queues } from "../agent/escalation.ts";
import { check, duration } from "../agent/options.ts";
import {
  type GatewayOptions,
  type GatewaySettings,
  gatewayOptions,
} from "../delegation/gateway/routes.ts";
import type { RemoteOptions } from "../delegation/remotes.ts";
import type { Duration } from "../protocol/duration.ts";
import { type WebhookOptions, type WebhookSettings, webhookOptions } from "../push/options.ts";
import { DEFAULT_STORE } from "../store/location.ts";
import { DEFAULT_LIMITS, type Limits } from "../tasks/limits.ts";
import type { RetentionPolicy } from "../tasks/retention.ts";
import type { Vault } from "../tasks/vault.ts";
import { type AuthOptions, type AuthSettings, authOptions } from "./auth/options.ts";
import { queueOptions, remoteOptions } from "./delegation-options.ts";
import { type GrpcOptions, grpcOptions, port } from "./grpc/options.ts";
import { safeguards } from "./safeguards.ts";
import {
  type FileChoices,
  type FileOptions,
  fileOptions,
  type RetentionOptions,
  retentionOptions,
} from "./storage-options.ts";

const LOG_LEVELS = ["debug", "info", "warn", "error", "silent"] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];

export interface ServeOptions extends AuthOptions, GrpcOptions {
  /**
   * Each is served at `/agents/NAME/`, and the first also at the root. Of several revisions of
   * one agent, the first takes new tasks and the others finish their own.
   */
  agents?: Agent[];
  /** Agents that are not ours, to serve as if they were. */
  gateway?: GatewayOptions;
  /** Turns the dashboard's inspector on, and connects it to these agents, if any. */
  inspect?: string[];
  /** Default 4100; 0 picks a free one. */
  port?: number;
  /** Default 127.0.0.1. */
  host?: string;
  /** `sqlite:PATH`, `postgres://…` or `memory`. Default `sqlite:.longhaul/tasks.db`. */
  store?: string;
  /** The address that callers use, where that is not the one the server listens on. */
  publicUrl?: string;
  /** How long a dead node keeps its tasks. Default 10 s. */
  lease?: Duration;
  /** How often a quiet stream gets a comment, so that proxies keep it open. Default 15 s. */
  heartbeat?: Duration;
  /** Protects stored secrets. Default `LONGHAUL_SECRET`, then the key file beside a SQLite store. */
  secret?: string;
  /** Opens the dashboard. Default `LONGHAUL_OPERATOR_TOKEN`, then one that follows from the secret. */
  operatorToken?: string;
  /** Whether a card that is asked for with no version also has the fields of A2A 0.3. Default true. */
  legacyCard?: boolean;
  limits?: Partial<Limits>;
  /** Agents that tasks may delegate to by name: a URL, or one with its credentials. */
  remotes?: Record<string, string | RemoteOptions>;
  /** Where `task.ask` may escalate a question to. */
  queues?: Queues;
  files?: FileOptions;
  /** When finished tasks are removed. By default, never. */
  retention?: RetentionOptions[];
  webhooks?: WebhookOptions;
  /** A level for JSON lines on standard error, or a pino logger of your own. Default `"info"`. */
  log?: LogLevel | Logger;
}

/** What `longhaul.config.ts` exports. Its agents come after those named on the command line. */
export type Config = Partial<ServeOptions>;

/** The options with their defaults filled in and their durations in milliseconds. */
export type Settings = Omit<
  ServeOptions,
  "gateway" | "remotes" | "retention" | "webhooks" | keyof AuthOptions
> &
  AuthSettings &
  Required<Pick<ServeOptions, "agents" | "port" | "host" | "store" | "log" | "legacyCard">> & {
    lease: number;
    heartbeat: number;
    limits: Limits;
    remotes: Record<string, RemoteOptions>;
    gateway?: GatewaySettings;
    queues: Queues;
    files: FileChoices;
    retention: RetentionPolicy[];
    webhooks: WebhookSettings;
    /** Open already, in place of the secret: deriving its keys is slow on purpose. */
    vault?: Vault;
  };

const limits: z.ZodType<Limits> = z
  .strictObject(
    Object.fromEntries(
      Object.entries(DEFAULT_LIMITS).map(([name, limit]) => {
        const least = name === "backlog" ? 0 : 1;
        return [name, z.int(`Use a whole number, at least ${least}`).min(least).default(limit)];
      }),
    ) as Record<keyof Limits, z.ZodDefault<z.ZodInt>>,
  )
  .prefault({});

function isLogger(value: unknown): boolean {
  return typeof Object(value).info === "function";
}

export const settingsSchema: z.ZodType<Settings> = z
  .strictObject({
    agents: z.array(z.custom<Agent>()).default([]),
    gateway: gatewayOptions.optional(),
    inspect: z.array(z.string()).optional(),
    port: port.default(4100),
    host: z.string().min(1).default("127.0.0.1"),
    store: z.string().default(DEFAULT_STORE),
    publicUrl: z
      .url({ protocol: /^https?$/, error: "Use a full URL such as https://agents.example.com" })
      .transform((text) => new URL(text))
      .transform((url) => url.origin + url.pathname.replace(/\/+$/, ""))
      .optional(),
    lease: duration.prefault("10s").refine((ms) => ms >= 100, "Use at least 100ms"),
    heartbeat: duration.prefault("15s").refine((ms) => ms > 0 && ms < 2 ** 31, "Use a few seconds"),
    secret: z.string().min(1).optional(),
    operatorToken: z.string().min(1).optional(),
    ...authOptions,
    ...grpcOptions,
    legacyCard: z.boolean().default(true),
    limits,
    remotes: remoteOptions,
    queues: queueOptions,
    files: fileOptions,
    retention: retentionOptions,
    webhooks: webhookOptions,
    log: z
      .union([z.enum(LOG_LEVELS), z.custom<Logger>(isLogger)], {
        error: `Use a pino logger or one of ${LOG_LEVELS.join(", ")}`,
      })
      .default("info"),
  })
  .refine(({ agents, gateway, inspect }) => agents.length > 0 || gateway || inspect, {
    path: ["agents"],
    error: "Give at least one agent, as in: longhaul serve agent.ts",
  })
  .refine(
    ({ grpcPort, grpcAddress, grpcTls }) => grpcPort !== undefined || !(grpcAddress || grpcTls),
    { path: ["grpcPort"], error: "Give it, or leave out the other gRPC options" },
  );

export const OPTION_NAMES: readonly string[] = Object.keys(
  (settingsSchema as z.ZodType as z.ZodObject).shape,
);

export function settingsFrom(options: ServeOptions): Settings {
  const settings = check(settingsSchema, options, "serve");
  check(safeguards, options, "serve");
  return settings;
}

/**
 * Types the default export of `longhaul.config.ts`.
 *
 * @example
 * export default defineConfig({ port: 8080, limits: { runningTasks: 50 } });
 */
export function defineConfig(config: Config): Config {
  return config;
}
