import { setFlagsFromString } from "node:v8";
import { logThrown } from "../server/logger.ts";
import type { Server } from "../server/serve.ts";

/** Ties the life of this process to the server that it runs. */
export function superviseProcess(server: Server): void {
  // Otherwise, where memory is plentiful, V8 lets garbage grow to three times what is in use.
  setFlagsFromString("--heap-growing-percent=60");

  // One agent's stray promise is no reason to interrupt every other task.
  process.on("unhandledRejection", (reason) => {
    if ((reason as Error | undefined)?.name === "AbortError") return;
    logThrown(server.log, reason, "a promise was rejected and not awaited");
  });

  // A signal may come twice, from the terminal and from npm, and closing is bounded in time anyway.
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    // The exit is forced because a step that ignores its abort signal would keep the process alive.
    process.on(signal, () => server.close().then(() => process.exit(0)));
  }
}
