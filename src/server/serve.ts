import { parseLocation } from "../store/location.ts";
import { openStore } from "../store/open.ts";
import type { Store } from "../store/store.ts";
import { type Clock, clockOf, systemClock } from "../tasks/clock.ts";
import { assemble, type Running } from "./assembly.ts";
import { listen } from "./http/listener.ts";
import { type ServeOptions, type Settings, settingsFrom } from "./options.ts";

export interface Server extends Running {
  /** Where it listens, such as `http://127.0.0.1:4100`. */
  readonly url: string;
  readonly port: number;
}

/**
 * Serves agents over A2A, and resumes whatever the store holds for them.
 *
 * @example
 * const server = await serve({ agents: [agent], port: 4100 });
 * process.once("SIGTERM", () => server.close());
 */
export async function serve(options: ServeOptions): Promise<Server> {
  const settings = settingsFrom(options);
  return serveFrom(await openStore(parseLocation(settings.store), systemClock.now), settings);
}

/** Serves from a store that is already open, and closes it with the server. */
export function serveFrom(
  store: Store,
  settings: Settings,
  clock: Clock = clockOf(store),
): Promise<Server> {
  return assemble(store, settings, clock, (app) => listen(app, settings));
}
