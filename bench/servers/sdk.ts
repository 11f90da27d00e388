/**
 * The official SDK, set up as its README and its guide to persistent stores advise: Express,
 * `DefaultRequestHandler`, and its own task store over Kysely, migrated by `a2a-db`.
 * Its one argument is `memory`, `sqlite:PATH` or `postgres://…`. It serves gRPC or 0.3 too
 * if SERVES names one, and asks for tokens if there is an ISSUER.
 */

import { execFileSync } from "node:child_process";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { DefaultRequestHandler, InMemoryTaskStore, type TaskStore } from "@a2a-js/sdk/server";
import { DatabaseTaskStore } from "@a2a-js/sdk/server/database";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import Database from "better-sqlite3";
import express from "express";
import { type Dialect, Kysely, PostgresDialect, SqliteDialect } from "kysely";
import pg from "pg";
import { card, executor } from "./sdk-executor.ts";
import { bearer, requireToken } from "./sdk-jwt.ts";

function openStore(url: string): TaskStore {
  if (url === "memory") return new InMemoryTaskStore();

  const migrator = fileURLToPath(new URL("../node_modules/.bin/a2a-db", import.meta.url));
  execFileSync(migrator, ["upgrade", "--url", url]);
  return new DatabaseTaskStore(new Kysely({ dialect: dialectOf(url) }));
}

function dialectOf(url: string): Dialect {
  if (!url.startsWith("sqlite:")) {
    return new PostgresDialect({ pool: new pg.Pool({ connectionString: url }) });
  }

  // The same durability as Longhaul's, in the faster journal mode.
  const database = new Database(url.slice("sqlite:".length));
  database.pragma("journal_mode = WAL");
  database.pragma("synchronous = FULL");
  return new SqliteDialect({ database });
}

function offer(protocolBinding: string, url: string, protocolVersion: string = "1.0"): void {
  card.supportedInterfaces.push({ protocolBinding, url, protocolVersion, tenant: "" });
}

async function serveGrpc(): Promise<void> {
  const { Server, ServerCredentials } = await import("@grpc/grpc-js");
  const { A2AService, grpcService } = await import("@a2a-js/sdk/server/grpc");
  const server = new Server();
  const userBuilder = UserBuilder.noAuthentication;
  server.addService(A2AService, grpcService({ requestHandler, userBuilder }));
  const bind = promisify(server.bindAsync.bind(server));
  offer("GRPC", `127.0.0.1:${await bind("127.0.0.1:0", ServerCredentials.createInsecure())}`);
}

const { SERVES, ISSUER } = process.env;
const store: TaskStore = openStore(process.argv[2] as string);
const requestHandler = new DefaultRequestHandler(card, store, executor);
if (SERVES === "grpc") await serveGrpc();

const app = express();
if (ISSUER) app.post("/", requireToken(ISSUER));
const userBuilder: UserBuilder = ISSUER ? bearer : UserBuilder.noAuthentication;
const legacyCompat = { enabled: SERVES === "0.3" };
const server = app
  .use(jsonRpcHandler({ requestHandler, userBuilder, legacyCompat }))
  .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
  .listen(0, "127.0.0.1", () => {
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    offer("JSONRPC", url);
    if (legacyCompat.enabled) offer("JSONRPC", url, "0.3");
    console.log(`listening on ${url}`);
  });
