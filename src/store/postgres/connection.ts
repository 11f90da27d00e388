import { EventEmitter } from "node:events";
import pg from "pg";
import { LonghaulError, ProtocolError } from "../../protocol/errors.ts";
import type { PostgresLocation } from "../location.ts";
import { storeUnavailable } from "../unavailable.ts";
import { checkSession } from "./session.ts";

const POOL_SIZE: number = 8;
const CONNECT_TIMEOUT_MS: number = 3000;
/** A database that has gone silent must not hold callers for long. */
const QUERY_TIMEOUT_MS: number = 10_000;

/**
 * SQLSTATE classes that say nothing against the statement: connection, a standby during failover,
 * credentials being rotated, deadlock, resources, locks, shutdown and I/O.
 */
const PASSING: RegExp = /^(08|25|28|3D|40|53|55|57|58)/;

/** PostgreSQL's own files for disk I/O. A quota or a size limit has no SQLSTATE but "internal". */
const DISK: RegExp = /^(xlog|md|fd|buffile|slru)\.c$/;

function isPassing({ code = "", file = "" }: pg.DatabaseError): boolean {
  return PASSING.test(code) || DISK.test(file);
}

/** Says, of a commit that failed in an outage, whether it may have been applied. */
export function rethrowFromCommit(error: unknown): never {
  if (!(error instanceof ProtocolError)) throw error;
  throw storeUnavailable(error.cause, mayHaveRun(error.cause as NodeJS.ErrnoException));
}

function mayHaveRun(cause: NodeJS.ErrnoException): boolean {
  // A pooler that lost the server, a server that is going down, or a log that could not be synced,
  // which recovery replays as far as it was written. Any other error rolled it back.
  if (cause instanceof pg.DatabaseError)
    return /^(08|57P0[12])/.test(cause.code ?? "") || cause.file === "xlog.c";
  if (cause instanceof LonghaulError) return false;
  if (cause instanceof AggregateError) return cause.errors.some(mayHaveRun);

  const neverConnected = cause.syscall === "connect" || cause.syscall === "getaddrinfo";
  return !neverConnected && !/when trying to connect|connection timeout/.test(cause.message);
}

export type Run = <Row extends object>(
  text: string,
  values?: readonly unknown[],
) => Promise<pg.QueryResult<Row>>;

export function clientConfig({ url }: PostgresLocation): pg.ClientConfig {
  const { INT8, NUMERIC } = pg.types.builtins;
  const types = new pg.TypeOverrides();
  // Times and counts, all far below 2^53.
  types.setTypeParser(INT8, Number);
  types.setTypeParser(NUMERIC, Number);

  return {
    connectionString: url,
    fallback_application_name: "longhaul",
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
    types,
  };
}

/**
 * Each statement is its own transaction and relies on no session state. That suits PgBouncer in
 * transaction mode, and a node that freezes can hold no lock.
 */
export function createPool(location: PostgresLocation): { run: Run; close(): Promise<void> } {
  const pool = new pg.Pool({
    ...clientConfig(location),
    Client: poolClient as unknown as new () => pg.Client,
    max: POOL_SIZE,
    query_timeout: QUERY_TIMEOUT_MS,
    onConnect: (client) => checkSession(client, location),
  });
  // An idle connection that drops is discarded by the pool, and the next query opens another.
  pool.on("error", () => {});

  const run: Run = async (text, values) => {
    try {
      return await pool.query(text, values as unknown[]);
    } catch (error) {
      if (error instanceof pg.DatabaseError && !isPassing(error)) throw error;
      throw storeUnavailable(error);
    }
  };
  return { run, close: () => pool.end() };
}

/**
 * Making a client reads the URL's certificate files. The pool makes some in its own callbacks, where
 * a throw would end the process, so it is given one that fails to connect.
 */
function poolClient(config: pg.ClientConfig): EventEmitter {
  try {
    return new pg.Client(config);
  } catch (cause) {
    const error = new LonghaulError("STORE_UNUSABLE", (cause as Error).message);
    const connect = (done: (error: Error) => void): void => process.nextTick(done, error);
    return Object.assign(new EventEmitter(), { connect });
  }
}

/** A connection of its own, for work that needs a transaction. It has no query timeout. */
export async function withClient<T>(
  location: PostgresLocation,
  work: (client: pg.Client) => Promise<T>,
): Promise<T> {
  let client: pg.Client | undefined;
  try {
    client = new pg.Client(clientConfig(location));
    // The query in flight is rejected with the same error.
    client.on("error", () => {});
    await client.connect();
    return await work(client);
  } catch (error) {
    if (error instanceof LonghaulError) throw error;
    // A host with several addresses fails with an AggregateError that has a code and no message.
    const { message, code } = error as NodeJS.ErrnoException;
    throw new LonghaulError("STORE_UNUSABLE", `Cannot use ${location.name}: ${message || code}`, {
      hint: hintFor(message, code),
    });
  } finally {
    await client?.end();
  }
}

function hintFor(message: string, code: string | undefined): string {
  if (code === "28P01") return "Check the user and password, and percent-encode any sign in them";
  return message.includes("certificate")
    ? "Add sslrootcert=FILE to the store URL, with the authority that signed the server's certificate, and use a host name that it covers"
    : "Check the store URL, and that the server is running";
}
