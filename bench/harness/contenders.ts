/** The servers that can be measured, and the command that starts each. */

import { fileURLToPath } from "node:url";

export type Store = "SQLite" | "memory" | "PostgreSQL";

export interface Contender {
  name: string;
  store: Store;
  /** Node's arguments. The process must print "listening on URL". */
  args(storeUrl: string): string[];
  env?: Record<string, string>;
}

export const CLI: string = path("../../dist/cli/main.js");

/** The built command with its default settings, logging included. */
export function longhaul(store: Store, agent: string = "longhaul.ts"): Contender {
  return command(`Longhaul, ${store}`, store, "serve", path(`../servers/${agent}`));
}

export function gateway(upstream: string): Contender {
  return command("Through the gateway, SQLite", "SQLite", "gateway", upstream);
}

export function officialSdk(store: Store): Contender {
  const { args, ...rest } = program(`official SDK, ${store}`, store, "sdk.ts");
  // It names no schema, and both sides have a table called "tasks".
  const query = store === "PostgreSQL" ? "?options=-csearch_path%3Dpublic" : "";
  return { ...rest, args: (url) => args(url + query) };
}

/** jiti compiles the file, as it does our agent. Its libraries are loaded by Node, as published. */
export function program(name: string, store: Store, file: string): Contender {
  const jiti = path("../../node_modules/.bin/jiti");
  return { name, store, args: (url) => [jiti, path(`../servers/${file}`), url] };
}

export function withFlags(contender: Contender, ...flags: string[]): Contender {
  return { ...contender, args: (url) => [...contender.args(url), ...flags] };
}

export function withEnv(contender: Contender, env: Record<string, string>): Contender {
  return { ...contender, env };
}

/** From this folder. */
export function path(relative: string): string {
  return fileURLToPath(new URL(relative, import.meta.url));
}

function command(name: string, store: Store, ...words: string[]): Contender {
  return { name, store, args: (url) => [CLI, ...words, "--port", "0", "--store", url] };
}
