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

const TLS_PARAMETERS: readonly string[] = ["sslmode", "ssl", "sslrootcert", "sslcert"];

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
  // The host may be left out for a `host` parameter, which a URL with a user does not allow.
  const url = URL.parse(text) ?? URL.parse(text.replace("@/", "@localhost/"));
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
  requireTlsChoice(url);
  const name = `PostgreSQL at ${url.searchParams.get("host") ?? url.host}${url.pathname}`;
  return { kind: "postgres", url: forDriver(text), schema, name };
}

/** Told nothing, `pg` would send every task over the network in the clear, where `psql` would not. */
function requireTlsChoice({ searchParams: asked, hostname }: URL): void {
  const { PGHOST, PGSSLMODE } = process.env;
  const host = asked.get("host") || hostname.replace(/^\[|\]$/g, "") || PGHOST || "localhost";
  const isLocal = /^(\/|%2f)/i.test(host) || isLoopback(host.toLowerCase());
  if (isLocal || PGSSLMODE || TLS_PARAMETERS.some((name) => asked.get(name))) return;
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
