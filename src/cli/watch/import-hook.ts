import type { LoadHook } from "node:module";
import { fileURLToPath } from "node:url";

export const IMPORTS_CHANNEL: string = "longhaul:imports";

/** A module hook, on Node's thread for those: it announces each ES module that is loaded. */
export const load: LoadHook = (url, context, next) => {
  if (url.startsWith("file:")) {
    const channel = new BroadcastChannel(IMPORTS_CHANNEL);
    channel.postMessage(fileURLToPath(url));
    channel.close();
  }
  return next(url, context);
};
