import type { User } from "@a2a-js/sdk/server";
import { z } from "zod";
import type { Agent } from "../agent/define.ts";
import { callback, duration } from "../agent/options.ts";
import type { Duration } from "../protocol/duration.ts";
import type { Caller } from "../tasks/caller.ts";

/** Those that mean what they do for `defineAgent`, which checks them. */
const SHARED = [
  "name",
  "revision",
  "deadline",
  "stallTimeout",
  "concurrency",
  "deduplicate",
] as const;

type Shared = Partial<Pick<Agent, (typeof SHARED)[number]>>;

export interface ExecutorOptions extends Shared {
  /**
   * What becomes of a task whose `execute` was cut short by a crash or a shutdown. `"rerun"` says
   * that it is safe to call again with the same message. Default `"fail"`.
   */
  afterCrash?: "fail" | "rerun";
  /** How long a task waits in INPUT_REQUIRED. Default 24 h. */
  inputTimeout?: Duration;
  /** How long a task waits in AUTH_REQUIRED. Default 15 min. */
  authTimeout?: Duration;
  /** How long to wait for each further event, once `execute` has returned with no final state. Default 1 min. */
  quietTimeout?: Duration;
  /** How long a shutdown lets running executors finish. Default 5 s. */
  shutdownGrace?: Duration;
  /** Bytes of one task's events that may be waiting to be stored. Past them, it fails. Default 256 MiB. */
  backlogBytes?: number;
  /** Makes `context.user` for an authenticated caller, as the SDK's `UserBuilder` did. */
  user?(caller: Caller): User;
}

/** The options with their defaults filled in and their durations in milliseconds. */
export interface Policy extends Pick<ExecutorOptions, "user"> {
  afterCrash: "fail" | "rerun";
  inputTimeout: number;
  authTimeout: number;
  quietTimeout: number;
  shutdownGrace: number;
  backlogBytes: number;
}

export const executorOptions: z.ZodType<{ policy: Policy; shared: Shared }> = z
  .strictObject({
    ...Object.fromEntries(SHARED.map((name) => [name, z.unknown().optional()])),
    afterCrash: z.enum(["fail", "rerun"]).default("fail"),
    inputTimeout: duration.prefault("24h"),
    authTimeout: duration.prefault("15m"),
    quietTimeout: duration.prefault("1m"),
    shutdownGrace: duration.prefault("5s"),
    backlogBytes: z
      .int()
      .min(1)
      .default(256 * 1024 * 1024),
    user: callback<ExecutorOptions["user"]>().optional(),
  })
  .transform((policy) => ({
    policy,
    shared: Object.fromEntries(SHARED.map((name) => [name, (policy as Shared)[name]])),
  }));
