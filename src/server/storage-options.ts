import { z } from "zod";
import { MAX_INLINE_BYTES } from "../agent/content.ts";
import { callback, duration } from "../agent/options.ts";
import type { Duration } from "../protocol/duration.ts";
import type { S3Credentials, S3Options } from "../store/blobs/s3.ts";
import type { RetentionPolicy } from "../tasks/retention.ts";

export interface FileOptions {
  /** A larger file part is kept out of the log, and sent as a link. Default 256 KiB. */
  inlineBytes?: number;
  /** How long such a link works. Default 1 h. */
  urlLifetime?: Duration;
  /** Keeps new files in S3-compatible storage, and not in the database. */
  s3?: S3Options;
}

export interface RetentionOptions {
  /** By default, every agent that no other policy names. */
  agent?: string;
  /** How long after a task has ended it is removed, with its unit: `"30d"`. */
  after: string | 0;
  /** Keeps a task until its caller has been sent the result. Default true. */
  onlyIfReceived?: boolean;
}

export type FileChoices = FileOptions & { inlineBytes: number; urlLifetime: number };

export const fileOptions: z.ZodType<FileChoices> = z
  .strictObject({
    inlineBytes: z
      .int()
      .min(0)
      .max(MAX_INLINE_BYTES)
      .default(256 * 1024),
    urlLifetime: duration.prefault("1h"),
    s3: z
      .strictObject({
        bucket: z.string().min(1),
        prefix: z.string().optional(),
        endpoint: z.url().optional(),
        region: z.string().optional(),
        credentials: z
          .union(
            [
              z.object({
                accessKeyId: z.string(),
                secretAccessKey: z.string(),
                sessionToken: z.string().optional(),
              }),
              callback<() => Promise<S3Credentials>>(),
            ],
            "Use { accessKeyId, secretAccessKey }, or a function that gives them",
          )
          .optional(),
      })
      .optional(),
  })
  .prefault({});

/** Elsewhere a number is milliseconds. Here it is more often meant as days, and removal is for good. */
const age: z.ZodType<number> = z
  .custom<Duration>(
    (given) => typeof given !== "number" || given === 0,
    'Give it with its unit, such as "30d"',
  )
  .pipe(duration);

export const retentionOptions: z.ZodType<RetentionPolicy[]> = z
  .array(
    z.strictObject({
      agent: z.string().optional(),
      after: age,
      onlyIfReceived: z.boolean().default(true),
    }),
  )
  .default([]);
