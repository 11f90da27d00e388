import { z } from "zod";
import { type Duration, milliseconds } from "../protocol/duration.ts";
import type { CardKeys } from "./card-signature.ts";
import { ClientError } from "./errors.ts";
import type { Binding } from "./transport.ts";

/** A bearer token, a whole `Authorization` value such as `Basic …`, or the headers to send. */
export type Credentials = string | Record<string, string>;

/** Called before each request, and again with `refresh` if the agent answers 401. */
export type CredentialSource = (request: {
  origin: string;
  refresh: boolean;
}) => Credentials | undefined | Promise<Credentials | undefined>;

/** The options that are lengths of time. */
interface Timing<T> {
  /** For the answer to one call, and for a card. Default 30 s. */
  requestTimeout: T;
  /** For the first answer to a send, which may be a whole reply. Default 5 min. */
  sendTimeout: T;
  /** An answered question with no timestamp that stands this long is asked again. Default 10 s. */
  answerTimeout: T;
  /** A stream with no bytes for this long is opened again. Default 45 s. */
  idleTimeout: T;
  /** The first pause before trying again; it doubles. Default 250 ms. */
  retryDelay: T;
  /** The pause between polls while a task is changing; it grows while not. Default 500 ms. */
  pollInterval: T;
  /** The longest that either pause grows to. Default 15 s. */
  maxDelay: T;
  /** How long an agent that holds a task of ours may be out of reach. Default 5 min. */
  giveUpAfter: T;
}

export interface ClientOptions extends Partial<Timing<Duration>> {
  /** Sent only to the origin that was connected to, and to `trustedOrigins`. */
  credentials?: Credentials | CredentialSource;
  trustedOrigins?: string[];
  /** Refuse a card that none of these keys has signed: a JSON Web Key Set, or its URL. */
  cardKeys?: CardKeys;
  /** Use this binding, such as `"HTTP+JSON"`, whatever order the card lists them in. */
  binding?: string;
  /** Speak only this version of A2A. By default 1.0, or 0.3 to an agent that offers nothing newer. */
  protocolVersion?: "1.0" | "0.3";
  /** Where to call the agent, if its card has that wrong. Credentials go there too. */
  interfaceUrl?: string;
  /** More bindings, beside JSON-RPC, HTTP+JSON and gRPC. */
  bindings?: Binding[];
  /** False to poll even an agent that streams. True to resubscribe even to one on A2A 0.3. */
  stream?: boolean;
  /** URIs for the `A2A-Extensions` header. */
  extensions?: string[];
  /** Tries of a call that fails for a passing reason. Default 4. */
  attempts?: number;
  /** One event of a stream. Default 33 MiB, which holds a Longhaul server's largest. */
  maxEventBytes?: number;
  /** One response, and all that one task has sent. Default 256 MiB. */
  maxTaskBytes?: number;
  /** gRPC does not use it, so with one given gRPC goes only where credentials would. */
  fetch?: typeof fetch;
  /** Aborts connecting. Later calls take signals of their own. */
  signal?: AbortSignal;
}

/** The options with their defaults filled in and their durations in milliseconds. */
export type Settings = Omit<ClientOptions, keyof Timing<Duration>> &
  Timing<number> &
  Required<Pick<ClientOptions, "attempts" | "maxEventBytes" | "maxTaskBytes">>;

const MIB: number = 1024 * 1024;

function lasting(fallback: Duration): z.ZodType<number> {
  return z
    .custom<Duration>()
    .default(fallback)
    .transform((given) => milliseconds(given, "An option"))
    .refine((ms) => ms > 0, "Use more than 0");
}

const isFunction = (value: unknown): boolean => typeof value === "function";

const settingsSchema: z.ZodType<Settings> = z.strictObject({
  credentials: z
    .union(
      [z.string(), z.record(z.string(), z.string()), z.custom<CredentialSource>(isFunction)],
      "Use a token, an object of headers, or a function that gives either",
    )
    .optional(),
  trustedOrigins: z.array(z.string()).optional(),
  cardKeys: z
    .union(
      [z.string().min(1), z.object({ keys: z.array(z.looseObject({})) })],
      "Use a JSON Web Key Set, or its URL",
    )
    .optional(),
  binding: z.string().optional(),
  protocolVersion: z.enum(["1.0", "0.3"]).optional(),
  interfaceUrl: z.string().optional(),
  bindings: z.array(z.custom<Binding>()).optional(),
  stream: z.boolean().optional(),
  extensions: z.array(z.string()).optional(),
  attempts: z.int().min(1).default(4),
  maxEventBytes: z
    .int()
    .min(1)
    .prefault(33 * MIB),
  maxTaskBytes: z
    .int()
    .min(1)
    .prefault(256 * MIB),
  fetch: z.custom<typeof fetch>(isFunction, "Use a function").optional(),
  signal: z.custom<AbortSignal>().optional(),
  requestTimeout: lasting("30s"),
  sendTimeout: lasting("5m"),
  answerTimeout: lasting("10s"),
  idleTimeout: lasting("45s"),
  retryDelay: lasting(250),
  pollInterval: lasting(500),
  maxDelay: lasting("15s"),
  giveUpAfter: lasting("5m"),
});

export function settingsFrom(options: ClientOptions): Settings {
  const { data, error } = settingsSchema.safeParse(options);
  if (data) return data;

  const [{ path, message: hint }] = error.issues as [z.core.$ZodIssue];
  const problem = path.length > 0 ? `The option ${path.join(".")} is` : "The options are";
  throw new ClientError("INVALID_OPTION", `${problem} not valid`, { hint });
}
