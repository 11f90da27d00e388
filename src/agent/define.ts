import { types } from "node:util";
import { z } from "zod";
import type { AgentCard, AgentExtension, AgentProvider, AgentSkill } from "../protocol/card.ts";
import type { Duration } from "../protocol/duration.ts";
import { identifier, metadata } from "../protocol/spelling.ts";
import type { Core } from "../tasks/core.ts";
import type { Handler, ReplyContext } from "../tasks/handler.ts";
import type { Content } from "./content.ts";
import type { Input } from "./input.ts";
import { callback, check, duration } from "./options.ts";
import type { TaskContext } from "./task.ts";

export interface Agent {
  /** Also its address: the agent is served at `/agents/NAME/`. */
  name: string;
  description: string;

  /** Does the work. What it returns becomes the artifact `result`; if it throws, the task fails. */
  run(task: TaskContext): unknown;

  /** Asked first about a message that names no task. A value is sent as a bare Message. */
  reply?(input: Input, context: ReplyContext): Content | undefined | Promise<Content | undefined>;

  /** Change it when new code cannot finish old tasks. A task is only ever run by its own revision. */
  revision?: string | number;
  /** How long a task may take in all, waits included. None by default. */
  deadline?: Duration;
  /** How long a task may run without committing anything. Default 1 h. */
  stallTimeout?: Duration;
  /** The most `cost` that a task's steps and delegations may report. Past it, the task fails. */
  budget?: number;
  /** How many of its tasks one node runs at once. Parked tasks do not count. */
  concurrency?: number;
  /** Whether a task that did not complete shows its unfinished artifacts. Default `"keep"`. */
  partialArtifacts?: "keep" | "discard";
  /** Whether a repeated send is the same send. Default true. */
  deduplicate?: boolean;

  version?: string;
  /** Mark those that will stop for a person's approval, so that callers can plan for it. */
  skills?: (AgentSkill & { needsApproval?: boolean })[];
  /** If given, a first message with a part of any other media type is refused. */
  defaultInputModes?: string[];
  defaultOutputModes?: string[];
  provider?: AgentProvider;
  documentationUrl?: string;
  iconUrl?: string;
  /** A send that does not ask for each `required` one is refused. */
  extensions?: AgentExtension[];

  /** Set by `fromExecutor`. */
  engine?: Engine;
}

/** Runs the tasks of an agent that was written for another runtime, in place of `run`. */
export interface Engine {
  createHandler(core: Core, agent: AgentSettings, onThrown?: OnThrown): Handler;
  /** Shown in the card, and of no effect on how the agent is addressed or what it accepts. */
  card: Partial<Pick<AgentCard, "name" | "defaultInputModes">>;
  /** It was written to stand behind authentication. */
  needsAuth: boolean;
}

/** Is given what the author's code threw to fail a task, as it was thrown. */
export type OnThrown = (taskId: string, thrown: unknown) => void;

/** An agent with its defaults filled in and its durations in milliseconds. */
export type AgentSettings = Agent &
  Required<Pick<Agent, "concurrency" | "partialArtifacts" | "deduplicate" | "version">> & {
    revision: string;
    deadline?: number;
    stallTimeout: number;
  };

const words: z.ZodType<string[]> = z.array(z.string());

const agentSchema: z.ZodType<AgentSettings> = z.strictObject({
  name: z
    .string()
    .regex(/^[a-z\d][\w.-]{0,63}$/i, "Use up to 64 letters, digits, dots, dashes and underscores"),
  description: z.string().min(1),
  run: callback<Agent["run"]>().refine(
    (run) => !types.isGeneratorFunction(run),
    "It must not be a generator. To stream, append to a step.artifact",
  ),
  reply: callback<Agent["reply"]>().optional(),
  revision: z.union([identifier, z.number().transform(String)]).default(""),
  deadline: duration.optional(),
  stallTimeout: duration.prefault("1h"),
  budget: z.number().min(0).optional(),
  concurrency: z.int().min(1).default(Infinity),
  partialArtifacts: z.enum(["keep", "discard"]).default("keep"),
  deduplicate: z.boolean().default(true),
  version: z.string().default("1.0.0"),
  skills: z
    .array(
      z.strictObject({
        id: z.string(),
        name: z.string(),
        description: z.string(),
        tags: words,
        needsApproval: z.boolean().optional(),
        examples: words.optional(),
        inputModes: words.optional(),
        outputModes: words.optional(),
      }),
    )
    .optional(),
  defaultInputModes: words.optional(),
  defaultOutputModes: words.optional(),
  provider: z.strictObject({ organization: z.string(), url: z.url() }).optional(),
  documentationUrl: z.url().optional(),
  iconUrl: z.url().optional(),
  extensions: z
    .array(
      z.strictObject({
        uri: z.string(),
        description: z.string().optional(),
        required: z.boolean().optional(),
        params: metadata.optional(),
      }),
    )
    .optional(),
  engine: z.custom<Engine>().optional(),
});

/**
 * Declares an agent. A mistake in it is thrown here, where it was made.
 *
 * @example
 * export default defineAgent({
 *   name: "shout",
 *   description: "Says it louder",
 *   run: (task) => task.input.text.toUpperCase(),
 * });
 */
export function defineAgent(agent: Agent): Agent {
  agentSettings(agent);
  return agent;
}

export function agentSettings(agent: Agent): AgentSettings {
  return check(agentSchema, agent, agent?.engine ? "fromExecutor" : "defineAgent");
}

/** "Café Finder" is served at `/agents/cafe-finder/`. */
export function addressOf(name: string): string {
  const letters = name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return (letters.match(/[a-z\d][\w.-]*/g) ?? ["agent"]).join("-").slice(0, 64);
}
