import type { FastifyInstance, FastifyRequest } from "fastify";

const OPERATORS: RegExp = /^\/(dashboard|metrics)([/?]|$)/;

const EXPOSED: string[] = [
  ...["A2A-Extensions", "X-A2A-Extensions", "WWW-Authenticate", "Retry-After", "ETag"],
  ...["Content-Disposition", "Content-Range", "Accept-Ranges", "Repr-Digest"],
];

/** Lets pages of these origins use all but the operator's routes. Cookies are not allowed. */
export function allowOrigins(app: FastifyInstance, origins: string[]): void {
  const shared = {
    origin: origins,
    methods: ["GET", "HEAD", "POST", "DELETE"],
    exposedHeaders: EXPOSED,
    maxAge: 600,
  };
  app.register(import("@fastify/cors"), {
    delegator: async ({ url, routeOptions }: FastifyRequest) =>
      OPERATORS.test(url) || OPERATORS.test(routeOptions.url ?? "") ? { origin: false } : shared,
  });

  // A stream writes to the raw response, past the headers that Fastify holds.
  app.addHook("preHandler", async (_request, reply) => {
    for (const [name, value] of Object.entries(reply.getHeaders())) {
      if (value !== undefined) reply.raw.setHeader(name, value);
    }
  });
}
