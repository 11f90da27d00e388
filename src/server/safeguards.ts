/**
 * The options whose default is less safe than any value. `store: process.env.DATABASE_URL`, with
 * that variable unset, must not quietly become a SQLite file on a disk that will vanish.
 */

import { z } from "zod";

const stated: z.ZodType = z
  .custom(
    (value) => value !== undefined,
    "It is undefined. If it comes from a variable, set that; to have the default, leave the option out",
  )
  .exactOptional();

/** Refuses such an option if it is written but undefined, and lets all else pass. */
export const safeguards: z.ZodType = z.object({
  store: stated,
  secret: stated,
  operatorToken: stated,
  authenticate: stated,
  callerLimits: stated,
  // Without it, a proxy's callers may be taken for one local user.
  publicUrl: stated,
  grpcTls: stated,
  webhooks: z.object({ only: stated }).optional(),
  // Without it, files and credentials go to Amazon.
  files: z.object({ s3: z.object({ endpoint: stated }).optional() }).optional(),
  // Without it, the policy removes every agent's tasks.
  retention: z.array(z.object({ agent: stated })).optional(),
});
