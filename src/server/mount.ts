import { z } from "zod";
import { check } from "../agent/options.ts";
import { parseLocation } from "../store/location.ts";
import { openStore } from "../store/open.ts";
import { clockOf, systemClock } from "../tasks/clock.ts";
import { assemble, type Running } from "./assembly.ts";
import { type Guest, lodge } from "./http/guest.ts";
import { type ServeOptions, settingsFrom } from "./options.ts";

export interface MountOptions extends Omit<ServeOptions, "port"> {
  /** The address that callers use, such as `https://example.com/a2a`. */
  publicUrl: string;
  /** The path that your server sees, if a proxy changes it. Default: that of `publicUrl`. */
  prefix?: string;
}

export interface Mounted extends Running, Guest {}

const placement: z.ZodType<Pick<MountOptions, "publicUrl" | "prefix">> = z.object({
  publicUrl: z.string("Give the address that callers use, such as https://example.com/a2a"),
  prefix: z
    .string()
    .regex(/^[\w./~%-]*$/, "Use a path such as /a2a")
    .optional(),
});

/**
 * Serves agents from inside an HTTP server of your own. Tasks resume at once.
 *
 * @example
 * const longhaul = await mount({ agents: [agent], publicUrl: "https://example.com/a2a" });
 * expressApp.use(longhaul.handler);
 * fastifyApp.register(longhaul.plugin);
 */
export async function mount(options: MountOptions): Promise<Mounted> {
  const { prefix, publicUrl } = check(placement, options, "mount");
  const { prefix: _, ...rest } = options;
  const settings = settingsFrom(rest);
  const path = `/${prefix ?? new URL(publicUrl).pathname}/`.replace(/\/+/g, "/").slice(0, -1);

  const store = await openStore(parseLocation(settings.store), systemClock.now);
  const mounted = await assemble(store, settings, clockOf(store), (app) =>
    lodge(app, path, settings.publicUrl as string),
  );
  return {
    ...mounted,
    async plugin(host) {
      await mounted.plugin(host);
      // Not `onClose`, before which Fastify waits for open streams.
      host.addHook("preClose", mounted.close);
    },
  };
}
