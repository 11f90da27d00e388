import type { FastifyInstance } from "fastify";
import type { Runtime } from "../../tasks/runtime.ts";
import { KEY_SETTING } from "../../tasks/vault.ts";

/** For probes, which come by any host name and with no credentials, so these tell nothing else. */
export function routeHealth(app: FastifyInstance, runtime: Runtime): void {
  app.get("/healthz", async () => ({ status: "alive" }));

  app.get("/readyz", async (_request, reply) => {
    const status = runtime.isStopping
      ? "draining"
      : await runtime.core.store.settings.get(KEY_SETTING).then(
          () => "ready",
          () => "store unavailable",
        );
    return reply.code(status === "ready" ? 200 : 503).send({ status });
  });
}
