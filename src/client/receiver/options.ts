import { z } from "zod";
import { type Duration, milliseconds } from "../../protocol/duration.ts";
import type { RemoteAgent } from "../agent.ts";
import { ClientError } from "../errors.ts";
import type { Notification } from "./inbox.ts";

type TokenSource = (taskId: string) => string | undefined | Promise<string | undefined>;

export interface ReceiverOptions {
  /** The agent that posts: its address, or what `connect` gave, if it needs credentials. */
  agent: string | URL | RemoteAgent;
  /** Called in order for each task. If it throws, the post is refused and the event comes again. */
  onEvent(notification: Notification): unknown;
  /** The `token` or credentials of the push configuration, or a function that gives a task's. */
  token?: string | TokenSource;
  /** Whether a task is one of yours. */
  expects?(taskId: string): boolean | Promise<boolean>;
  /** The address that the agent was given. A post that was signed for another is refused. */
  url?: string | URL;
  /** A signed post that is older than this is refused. Default 5 min. */
  maxAge?: Duration;
  /** Default 33 MiB, which holds a Longhaul server's largest event. */
  maxBodyBytes?: number;
  /** How many tasks it remembers. Default 10,000. */
  maxTasks?: number;
  /** Told when a post could not be dealt with, through no fault of its own. Default `console.error`. */
  onError?(error: unknown): void;
}

export type Settings = ReceiverOptions &
  Required<Pick<ReceiverOptions, "maxBodyBytes" | "maxTasks" | "onError">> & { maxAge: number };

function callback<F>(): z.ZodType<F> {
  return z.custom<F>((value) => typeof value === "function", "Use a function");
}

const settingsSchema: z.ZodType<Settings> = z
  .strictObject({
    agent: z.custom<ReceiverOptions["agent"]>(Boolean, "Give the agent's address"),
    onEvent: callback<ReceiverOptions["onEvent"]>(),
    token: z.union([z.string().trim().min(1, "Use some text"), callback<TokenSource>()]).optional(),
    expects: callback<Settings["expects"]>().optional(),
    url: z.custom<string | URL>((url) => URL.canParse(String(url)), "Use a whole URL").optional(),
    maxAge: z
      .custom<Duration>()
      .default("5m")
      .transform((given) => milliseconds(given, "maxAge")),
    maxBodyBytes: z
      .int()
      .min(1)
      .default(33 * 1024 * 1024),
    maxTasks: z.int().min(1).default(10_000),
    onError: callback<Settings["onError"]>().default(() => console.error),
  })
  .refine(({ token, expects }) => token || expects, {
    path: ["token"],
    error: "Give token or expects: any caller of the agent can have it sign posts to your address",
  });

export function settingsFrom(options: ReceiverOptions): Settings {
  const { data, error } = settingsSchema.safeParse(options);
  if (data) return data;

  const [{ path, message: hint }] = error.issues as [z.core.$ZodIssue];
  const subject = path.length > 0 ? `option ${path.join(".")}` : "options";
  throw new ClientError("INVALID_OPTION", `Invalid ${subject} for createReceiver`, { hint });
}
