import type { StoreLocation } from "./location.ts";
import { openSqlite } from "./sqlite/adapter.ts";
import { Store } from "./store.ts";

/** Opens a store to serve from, creating and migrating it as needed. */
export async function openStore(location: StoreLocation, now: () => number): Promise<Store> {
  return new Store(openSqlite(location.kind === "sqlite" ? location.path : undefined, now));
}
