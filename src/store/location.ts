import { homedir } from "node:os";
import { resolve } from "node:path";
import { LonghaulError } from "../protocol/errors.ts";
import { isLoopback } from "../protocol/loopback.ts";

export interface PostgresLocation {
  kind: "postgres";
  /** May hold a password, so it is never shown. */
  url: string;
  schema: string;
  /** What to call it in messages. */
  name: string;
}

export type StoreLocation =
  { kind: "memory" } | { kind: "sqlite"; path: string } | PostgresLocation;

export const DEFAULT_STORE: string = "sqlite:.longhaul/tasks.db";

/** Each of these settles TLS, and overrides the `ssl` parameter. */
const TLS_PARAMETERS: readonly string[] = ["sslmode", "sslrootcert", "sslcert"];
/** `pg` takes any other for a wish for TLS, even "false", and then throws where nothing can catch it. */
const SSL_VALUES: readonly string[] = ["true", "1", "0", "no-verify"];
/** `pg` takes any other for `disable`. */
const PGSSLMODE_VALUES: RegExp = /^(disable|prefer|require|verify-ca|verify-full|no-verify)$/;
/** For a URL that leaves its host to a parameter or to PGHOST, which one with a user may not. */
const NO_HOST: string = "host.invalid";

export function parseLocation(url: string): StoreLocation {
  const text = url.trim();
  if (text === "memory" || text === "sqlite::memory:") return { kind: "memory" };
  if (/^postgres(ql)?:\/\//.test(text)) return parsePostgres(text);

  // A shell does not expand ~ after a colon.
  const path = /^sqlite:(?:\/\/)?(.+)$/.exec(text)?.[1]?.replace(/^~(?=\/)/, homedir());
  if (path) return { kind: "sqlite", path: resolve(path) };

  throw invalid(
    "is not one that Longhaul knows",
    "Use sqlite:PATH, memory or postgres://USER:PASSWORD@HOST/DATABASE",
  );
}

function parsePostgres(text: string): PostgresLocation {
  const url = URL.parse(text) ?? URL.parse(text.replace("@/", `@${NO_HOST}/`));
  // An @ further on means that a bare /, ? or # has cut the password in two.
  if (!url || `${url.pathname}${url.hash}`.includes("@") || /^[^=]*@/.test(url.search)) {
    const hint =
      "Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password percent-encoded";
    throw invalid("is not a valid PostgreSQL URL", hint);
  }

  // Not plain "longhaul": a schema named after a role is first on that role's search path.
  const schema = url.searchParams.get("schema") ?? "longhaul_store";
  if (!/^[a-z][a-z\d]*(_[a-z\d]+)*$/.test(schema) || schema.length > 63) {
    throw invalid(
      "names a schema that cannot be used",
      "Use lower-case letters, digits and underscores",
    );
  }

  // As `pg` reads them: the last of a repeated parameter counts.
  const asked = Object.fromEntries(url.searchParams);
  const { host, hostname } = url.host === NO_HOST ? { host: "", hostname: "" } : url;
  const fallback = process.env.PGHOST || "localhost";
  requireTlsChoice(asked.host || hostname || fallback, asked);
  const name = `PostgreSQL at ${asked.host || host || fallback}${url.pathname}`;
  return { kind: "postgres", url: forDriver(text), schema, name };
}

/** Told nothing, `pg` would send every task over the network in the clear, where `psql` would not. */
function requireTlsChoice(host: string, asked: Record<string, string>): void {
  if (TLS_PARAMETERS.some((name) => asked[name])) return;
  if (asked.ssl !== undefined) {
    if (SSL_VALUES.includes(asked.ssl)) return;
    throw invalid(
      "has an ssl parameter that cannot be used",
      "Write sslmode=verify-full or sslmode=disable in its place",
    );
  }
  const isLocal = /^(\/|%2f)/i.test(host) || isLoopback(host.toLowerCase());
  if (isLocal || PGSSLMODE_VALUES.test(process.env.PGSSLMODE ?? "")) return;
  throw invalid(
    "names another machine, and does not say whether to use TLS",
    "Add ?sslmode=verify-full, or ?sslmode=disable on a network that you trust",
  );
}

/**
 * At a space or a bare %, `pg` encodes the whole URL again, and spoils the escapes that it had.
 * It takes each of these TLS modes for the strictest, but with a warning that would break up the log.
 */
function forDriver(text: string): string {
  const encoded = text.replace(/ |%(?![\da-f]{2})/gi, encodeURIComponent);
  if (text.includes("uselibpqcompat=true")) return encoded;
  return encoded.replace(/(?<=[?&]sslmode=)(prefer|require|verify-ca)(?=&|$)/, "verify-full");
}

/** The URL is not repeated: it may have a password in it. */
function invalid(problem: string, hint: string): LonghaulError {
  return new LonghaulError("INVALID_STORE", `The store URL ${problem}`, { hint });
}
