import { z } from "zod";
import { callback, duration } from "../../agent/options.ts";
import type { AgentCard } from "../../protocol/card.ts";
import type { Duration } from "../../protocol/duration.ts";
import { metadata } from "../../protocol/spelling.ts";
import type { Caller } from "../../tasks/caller.ts";
import type { Policy } from "./policy.ts";
import { type Authenticate, functionScheme, type Scheme } from "./scheme.ts";

/** The same for everyone, or chosen for each caller. `Infinity` is no limit. */
export type Allowance = number | ((caller: Caller) => number);

export interface CallerLimits {
  /** Requests to one node in each `per`, all of which may come at once. */
  requests?: Allowance;
  /** Default 1 min. */
  per?: Duration;
  /** Tasks of one agent that have not ended, parked ones included. */
  liveTasks?: Allowance;
}

/** Gives the fields to show this caller in place of the public card's. */
export type ExtendCard = (
  card: AgentCard,
  request: { caller: Caller },
) => Partial<AgentCard> | undefined | Promise<Partial<AgentCard> | undefined>;

/** A private key, as PEM text or a JWK. */
export type CardKey = string | { kid?: string; alg?: string; [member: string]: unknown };

export interface AuthOptions {
  /** `apiKeys(…)`, `jwt(…)`, your own function, or several to try in turn. Without it, every caller is anonymous. */
  authenticate?: Scheme | Authenticate | (Scheme | Authenticate)[];
  /** Who else may read, answer or cancel a task. By default, nobody. */
  policy?: Policy;
  callerLimits?: CallerLimits;
  extendedCard?: ExtendCard;
  /** True signs cards with a key that is kept in the store. Or give your own keys. */
  signCards?: boolean | CardKey[];
  /** The origins whose pages may call the agents. */
  cors?: string[];
}

export interface AuthSettings extends Omit<AuthOptions, "authenticate" | "callerLimits"> {
  authenticate?: Scheme[];
  callerLimits?: CallerLimits & { per: number };
}

const scheme: z.ZodType<Scheme> = z
  .custom<Scheme | Authenticate>(
    (given) => typeof given === "function" || typeof Object(given).open === "function",
    "Use apiKeys(…), jwt(…), customScheme(…) or a function",
  )
  .transform((given) => (typeof given === "function" ? functionScheme(given) : given));

const schemes: z.ZodType<Scheme[]> = z.preprocess(
  (given) => [given].flat(),
  z
    .array(scheme)
    .min(1, "Give at least one scheme")
    .refine(
      (all) => new Set(all.map(({ name }) => name)).size === all.length,
      "Give each scheme its own name, so that their ids stay apart; customScheme names a function",
    )
    .refine(
      (all) => new Set(all.map(({ realm }) => realm.replace(/\/$/, ""))).size === all.length,
      "Give each issuer once, with a list as its audience if it has several",
    ),
);

const allowance: z.ZodType<Allowance> = z.union(
  [z.int().min(1), z.literal(Infinity), callback<(caller: Caller) => number>()],
  "Use a whole number, at least 1, or a function of the caller",
);

const origin: z.ZodType<string> = z
  .string()
  .refine(
    (text) => /^https?:\/\/[^/*@?#]+\/?$/i.test(text) && URL.canParse(text),
    "Name each origin, such as https://app.example.com, with no path or wildcard",
  )
  .transform((text) => new URL(text).origin);

export const authOptions: { [Key in keyof Required<AuthSettings>]: z.ZodType<AuthSettings[Key]> } =
  {
    authenticate: schemes.optional(),
    policy: callback<Policy>().optional(),
    callerLimits: z
      .strictObject({
        requests: allowance.optional(),
        per: duration.prefault("1m").refine((ms) => ms > 0, "Use more than 0"),
        liveTasks: allowance.optional(),
      })
      .optional(),
    extendedCard: callback<ExtendCard>().optional(),
    signCards: z
      .union(
        [z.boolean(), z.array(z.union([z.string(), metadata])).min(1)],
        "Use true, or a list of private keys",
      )
      .optional(),
    cors: z.array(origin, 'Use a list of origins, such as ["https://app.example.com"]').optional(),
  };
