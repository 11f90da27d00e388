/** Which agents a gateway stands in front of, and what it says of them. */

import { z } from "zod";
import { type AgentSettings, addressOf, agentSettings } from "../../agent/define.ts";
import { duration } from "../../agent/options.ts";
import type { AgentCard, AgentExtension } from "../../protocol/card.ts";
import type { Duration } from "../../protocol/duration.ts";
import { explain, LonghaulError } from "../../protocol/errors.ts";
import type { Core } from "../../tasks/core.ts";
import type { Remotes } from "../remotes.ts";

export interface GatewayOptions {
  /** URLs, or names from `remotes`. */
  to: string[];
  /**
   * `each` (the default) serves every one as an agent of its own. `failover` serves one agent that
   * tries them in turn, and `gather` one that asks them all.
   */
  mode?: "each" | "failover" | "gather";
  /** How many more times to try an agent whose task failed. Default 0. */
  retries?: number;
  /** Agents and skills, by name, that are called only once a person has approved. */
  approve?: string[];
  /** For an agent's work, not counting waits for a person. Default 24 h. */
  timeout?: Duration;
  /** How long a question may wait. Default 24 h. */
  questionTimeout?: Duration;
}

export type GatewaySettings = Required<GatewayOptions> & {
  timeout: number;
  questionTimeout: number;
};

export const gatewayOptions: z.ZodType<GatewaySettings> = z.strictObject({
  to: z.array(z.string().trim()).min(1, "Name at least one agent"),
  mode: z.enum(["each", "failover", "gather"]).default("each"),
  retries: z.int().min(0).default(0),
  approve: z.array(z.string()).default([]),
  timeout: duration.prefault("24h"),
  questionTimeout: duration.prefault("24h"),
});

export interface Upstream {
  to: string;
  /** Safe in a URL. */
  name: string;
  card: AgentCard;
}

/** One agent that the gateway serves. */
export interface Route {
  agent: AgentSettings;
  upstreams: Upstream[];
  /** The rules that make it ask for approval. */
  approvals: string[];
  settings: GatewaySettings;
}

export async function findRoutes(
  core: Core,
  remotes: Remotes,
  settings: GatewaySettings | undefined,
): Promise<Route[]> {
  if (!settings) return [];
  const upstreams: Upstream[] = [];
  for (const to of settings.to) {
    const { name, card } = await describe(core, remotes, to, upstreams);
    upstreams.push({ to, name, card });
  }

  // A rule that matched nothing would let through the very calls that it was meant to stop.
  const stray = settings.approve.find(
    (rule) => !upstreams.some((upstream) => isNamed(upstream, rule)),
  );
  if (stray !== undefined) {
    throw new LonghaulError(
      "INVALID_OPTION",
      `No agent or skill behind the gateway is named "${stray}"`,
      {
        hint: `The names are ${upstreams.flatMap(({ name, card }) => [name, ...card.skills.map(({ id }) => id)]).join(", ")}`,
      },
    );
  }

  const groups = settings.mode === "each" ? upstreams.map((upstream) => [upstream]) : [upstreams];
  return groups.map((group) => {
    const approvals = settings.approve.filter((rule) =>
      group.some((upstream) => isNamed(upstream, rule)),
    );
    return { agent: agentFor(group, approvals.length > 0), upstreams: group, approvals, settings };
  });
}

/**
 * The name and card are kept in the store. Tasks belong to that name, so it must not change with the
 * card, and they must be able to resume while the agent is down.
 */
async function describe(
  { store, vault, log }: Core,
  remotes: Remotes,
  to: string,
  earlier: readonly Upstream[],
): Promise<Omit<Upstream, "to">> {
  const label = remotes.label(to);
  const setting = `gateway ${vault.digest("gateway", label)}`;
  const stored = await store.settings.get(setting);
  const known = stored === undefined ? undefined : (JSON.parse(stored) as Omit<Upstream, "to">);

  try {
    const card = await remotes.card(to);
    const title = to === label && !/[:/]/.test(to) ? to : card.name;
    const name =
      known?.name ??
      nameFor(
        title,
        earlier.map((other) => other.name),
      );

    const value = JSON.stringify({ name, card });
    await (stored === undefined
      ? store.settings.setOnce(setting, value)
      : store.settings.replace(setting, stored, value));
    return { name, card };
  } catch (error) {
    if (!known)
      throw new LonghaulError(
        "GATEWAY_UNREACHABLE",
        `Cannot read the card of ${label}: ${explain(error)}`,
      );
    log.warn({ remote: label, problem: explain(error) }, "serving an agent's last known card");
    return known;
  }
}

function isNamed({ name, card }: Upstream, rule: string): boolean {
  const names = [name, card.name, ...card.skills.flatMap((skill) => [skill.id, skill.name])];
  return names.some((each) => each?.toLowerCase() === rule.trim().toLowerCase());
}

/** A message does not say which skill it is for, so a rule for one skill holds for its whole agent. */
function agentFor(upstreams: readonly Upstream[], needsApproval: boolean): AgentSettings {
  const { name, card } = upstreams[0] as Upstream;
  const skills = new Map(
    upstreams.flatMap((upstream) => upstream.card.skills.map((skill) => [skill.id, skill])),
  );

  return agentSettings({
    name,
    description: card.description || card.name || name,
    version: card.version || undefined,
    defaultOutputModes: card.defaultOutputModes,
    extensions: sharedExtensions(upstreams),
    skills: [...skills.values()].map(
      ({ id, name, description, tags, examples, inputModes, outputModes }) => ({
        ...{ id, name, description, tags, examples, inputModes, outputModes },
        needsApproval,
      }),
    ),
    run: (task) => task.delegate("forward", { to: name, message: task.input.message.parts }),
  });
}

/**
 * Those that every one of the agents has, but for Longhaul's, which the gateway provides itself.
 * None is required of a caller, since the gateway may be set to activate it for them.
 */
function sharedExtensions(upstreams: readonly Upstream[]): AgentExtension[] {
  const [first = [], ...others] = upstreams.map(({ card }) => card.capabilities.extensions ?? []);
  return first
    .filter(({ uri }) => !uri.startsWith("urn:longhaul:"))
    .filter(({ uri }) => others.every((list) => list.some((other) => other.uri === uri)))
    .map(({ uri, description }) => ({ uri, description }));
}

/** A name that an agent of ours may have, and that is not taken. */
export function nameFor(title: string, taken: readonly string[]): string {
  const base = addressOf(title).slice(0, 56);
  let name = base;
  for (let suffix = 2; taken.includes(name); suffix++) name = `${base}-${suffix}`;
  return name;
}
