import { z } from "zod";
import type { EscalationQueue, Queues } from "../agent/escalation.ts";
import { callback, duration } from "../agent/options.ts";
import type { RemoteOptions } from "../delegation/remotes.ts";

const address: z.ZodType<string> = z.url({
  protocol: /^https?$/,
  error: "Use a full URL such as https://agents.example.com/search",
});

export const remoteOptions: z.ZodType<Record<string, RemoteOptions>> = z
  .record(
    z.string(),
    z.preprocess(
      (remote) => (typeof remote === "string" ? { url: remote } : remote),
      z.strictObject({
        url: address,
        credentials: z
          .union(
            [
              z.string(),
              z.record(z.string(), z.string()),
              callback<RemoteOptions["credentials"]>(),
            ],
            "Use a token, an object of headers, or a function that gives either",
          )
          .optional(),
        trustedOrigins: z.array(address).optional(),
        interfaceUrl: address.optional(),
        binding: z.string().optional(),
        stream: z.boolean().optional(),
        extensions: z.array(z.string()).optional(),
        pollInterval: duration.optional(),
        idleTimeout: duration.optional(),
        fetch: callback<RemoteOptions["fetch"]>().optional(),
      }),
    ),
  )
  .default({});

export const queueOptions: z.ZodType<Queues> = z
  .record(z.string(), z.strictObject({ notify: callback<EscalationQueue["notify"]>().optional() }))
  .default({});
