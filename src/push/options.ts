import { z } from "zod";
import { callback, duration } from "../agent/options.ts";
import type { Duration } from "../protocol/duration.ts";
import { type HostRule, readHostRule } from "./hosts.ts";
import type { Resolver, Transport } from "./transport.ts";

export interface WebhookOptions {
  /** Hosts that may be private or use plain HTTP, each as `HOST`, `HOST:PORT` or `*.DOMAIN`. */
  allow?: string[];
  /** If given, webhooks may go to no hosts but these and those in `allow`. */
  only?: string[];
  /** Asks each URL whether it wants posts, before the first. Default false. */
  challenge?: boolean;
  /** How long a receiver may take to answer. Default 15 s. */
  timeout?: Duration;
  /** A failed post is tried again after `delay` (1 s), doubling to `maxDelay` (10 min), `for` 24 h. */
  retry?: { delay?: Duration; maxDelay?: Duration; for?: Duration };
  /** Posts that one node has under way to one host and port. Default 16. */
  perHost?: number;
  /** Posts that one node has under way in all. Default 1,000. */
  concurrency?: number;
  /** Looks names up, in place of the system's resolver. */
  resolve?: Resolver;
  /** Makes the requests, in place of `node:https`: through an egress proxy, say. */
  transport?: Transport;
}

export interface RetrySettings {
  delay: number;
  maxDelay: number;
  for: number;
}

export interface WebhookSettings extends Pick<WebhookOptions, "resolve" | "transport"> {
  allow: HostRule[];
  only?: HostRule[];
  challenge: boolean;
  timeout: number;
  retry: RetrySettings;
  perHost: number;
  concurrency: number;
}

const hosts: z.ZodType<HostRule[]> = z.array(
  z.string().transform((text, context) => {
    const rule = readHostRule(text);
    if (!rule) context.addIssue(`"${text}" is not one HOST, HOST:PORT or *.DOMAIN`);
    return rule ?? z.NEVER;
  }),
);

const pause: z.ZodType<number, Duration> = duration.refine((ms) => ms > 0, "Use more than 0");

export const webhookOptions: z.ZodType<WebhookSettings> = z
  .strictObject({
    allow: hosts.default([]),
    only: hosts.optional(),
    challenge: z.boolean().default(false),
    timeout: pause.prefault("15s"),
    retry: z
      .strictObject({
        delay: pause.prefault("1s"),
        maxDelay: pause.prefault("10m"),
        for: duration.prefault("24h"),
      })
      .prefault({}),
    perHost: z.int().min(1).default(16),
    concurrency: z.int().min(1).default(1000),
    resolve: callback<Resolver>().optional(),
    transport: callback<Transport>().optional(),
  })
  .prefault({});
