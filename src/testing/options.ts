import { z } from "zod";
import type { Agent } from "../agent/define.ts";
import { check } from "../agent/options.ts";
import { requiredId, strings } from "../protocol/spelling.ts";
import type { ServeOptions } from "../server/options.ts";
import type { Caller } from "../tasks/caller.ts";
import type { Vault } from "../tasks/vault.ts";
import { down, type StandIn } from "./stand-ins.ts";

/** An agent, or a function that makes it afresh for each start of the server. */
export type AgentSource = Agent | (() => Agent | Promise<Agent>);

const anAgent: z.ZodType<Agent> = z.custom<Agent>(
  isAgent,
  "Give what defineAgent or fromExecutor returns, or a function that does",
);

export async function makeAgent(source: AgentSource): Promise<Agent> {
  const agent = typeof source === "function" ? await source() : source;
  return check(anAgent, agent, "the agent under test");
}

export interface TestOptions extends Pick<ServeOptions, "limits" | "queues" | "log"> {
  /** What answers in place of each agent that is delegated to, by its name or its URL. */
  delegates?: Record<string, StandIn>;
  /** Who sends the messages. Default `{ id: "tester" }`. */
  caller?: Caller;
  /** The extensions that the caller asks for. Default: those that the agent requires. */
  extensions?: string[];
  /** Whether sleeps and pauses pass by themselves. If not, only `skip` moves time. Default true. */
  autoSkip?: boolean;
}

export type TestSettings = TestOptions &
  Required<Pick<TestOptions, "delegates" | "caller" | "autoSkip">> & {
    /** Opened by the first server and kept for the rest, since that is half the cost of a start. */
    vault?: Vault;
  };

export const callerOption: z.ZodType<Caller> = z.looseObject({ id: requiredId });

function isAgent(value: unknown): boolean {
  return typeof Object(value).run === "function";
}

function isStandIn(value: unknown): boolean {
  return (
    isAgent(value) || typeof value === "function" || typeof value === "string" || value === down
  );
}

export const testOptions: z.ZodType<TestSettings> = z.strictObject({
  delegates: z
    .record(z.string(), z.custom<StandIn>(isStandIn, "Use an agent, a function, a text or down"))
    .default({}),
  caller: callerOption.default({ id: "tester" }),
  extensions: strings.optional(),
  autoSkip: z.boolean().default(true),
  // The server checks these.
  limits: z.custom<TestOptions["limits"]>().optional(),
  queues: z.custom<TestOptions["queues"]>().optional(),
  log: z.custom<TestOptions["log"]>().default("silent"),
});
