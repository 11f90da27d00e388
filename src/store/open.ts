import type { Adapter } from "./adapter.ts";
import type { StoreLocation } from "./location.ts";
import { Store } from "./store.ts";

/** Opens a store to serve from, creating and migrating it as needed. */
export async function openStore(location: StoreLocation, now: () => number): Promise<Store> {
  return new Store(await openAdapter(location, now));
}

/** Only the driver that is needed is loaded. */
export async function openAdapter(location: StoreLocation, now: () => number): Promise<Adapter> {
  if (location.kind === "postgres") {
    const { openPostgres } = await import("./postgres/adapter.ts");
    return openPostgres(location);
  }
  const { openSqlite } = await import("./sqlite/adapter.ts");
  return openSqlite(location.kind === "sqlite" ? location.path : undefined, now);
}
