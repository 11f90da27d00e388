/** The servers that can be measured, and the command that starts each. */

import { fileURLToPath } from "node:url";

export type Store = "SQLite" | "memory" | "PostgreSQL";

export interface Contender {
  name: string;
  store: Store;
  /** Node's arguments. The process must print "listening on URL". */
  args(storeUrl: string): string[];
}

/** The built command with its default settings, logging included. */
export function longhaul(store: Store, agent: string = "longhaul.ts"): Contender {
  const serve = [path("../../dist/cli/main.js"), "serve", path(`../servers/${agent}`)];
  return {
    name: `Longhaul, ${store}`,
    store,
    args: (url) => [...serve, "--port", "0", "--store", url],
  };
}

export function gateway(upstream: string): Contender {
  const command = [path("../../dist/cli/main.js"), "gateway", upstream];
  return {
    name: "Through the gateway, SQLite",
    store: "SQLite",
    args: (url) => [...command, "--port", "0", "--store", url],
  };
}

/** jiti compiles its agent, as it does ours. The SDK itself is loaded by Node, as published. */
export function officialSdk(store: Store): Contender {
  // It names no schema, and both sides have a table called "tasks".
  const query = store === "PostgreSQL" ? "?options=-csearch_path%3Dpublic" : "";
  return {
    name: `official SDK, ${store}`,
    store,
    args: (url) => [path("../../node_modules/.bin/jiti"), path("../servers/sdk.ts"), url + query],
  };
}

function path(relative: string): string {
  return fileURLToPath(new URL(relative, import.meta.url));
}
