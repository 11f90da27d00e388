/**
 * The official SDK, set up as its README and its guide to persistent stores advise: Express,
 * `DefaultRequestHandler`, and its own task store over Kysely, migrated by `a2a-db`.
 * Its one argument is `memory`, `sqlite:PATH` or `postgres://…`.
 */

import { execFileSync } from "node:child_process";
import type { AddressInfo } from "node:net";
import { fileURLToPath } from "node:url";
import { AgentCard } from "@a2a-js/sdk";
import { DefaultRequestHandler, InMemoryTaskStore, type TaskStore } from "@a2a-js/sdk/server";
import { DatabaseTaskStore } from "@a2a-js/sdk/server/database";
import { agentCardHandler, jsonRpcHandler, UserBuilder } from "@a2a-js/sdk/server/express";
import Database from "better-sqlite3";
import express from "express";
import { type Dialect, Kysely, PostgresDialect, SqliteDialect } from "kysely";
import pg from "pg";
import { executor } from "./sdk-executor.ts";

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

const card: AgentCard = AgentCard.fromJSON({
  name: "bench",
  description: "Does the benchmark's work",
  version: "1.0.0",
  capabilities: { streaming: true },
  supportedInterfaces: [
    { url: "http://127.0.0.1", protocolBinding: "JSONRPC", protocolVersion: "1.0" },
  ],
});

const store: TaskStore = openStore(process.argv[2] as string);
const requestHandler = new DefaultRequestHandler(card, store, executor);
const server = express()
  .use(jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }))
  .listen(0, "127.0.0.1", () => {
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    for (const each of card.supportedInterfaces) each.url = url;
    console.log(`listening on ${url}`);
  });
