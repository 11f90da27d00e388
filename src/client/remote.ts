import type { AgentCard, AgentInterface } from "../protocol/card.ts";
import { DEDUPLICATION_EXTENSION, REPLAY_EXTENSION } from "../protocol/extensions.ts";
import { LEGACY_VERSION } from "../protocol/legacy/version.ts";
import type { Calls } from "./calls.ts";
import type { Settings } from "./options.ts";

/** What sending and following need to know of an agent. */
export interface Remote {
  readonly url: string;
  readonly calls: Calls;
  readonly settings: Settings;
  /** What the card says, until the agent shows otherwise. */
  streams: boolean;
  /** A task may be subscribed to, beyond the stream of its send. */
  readonly subscribes: boolean;
  /** It numbers its events, and can resume a stream after one. */
  readonly replays: boolean;
  /** It takes a repeated send for the same send. */
  readonly deduplicates: boolean;
  /** For how many milliseconds it does, at least. */
  readonly deduplicationWindow: number;
  /** It posts to webhooks. */
  readonly pushes: boolean;
}

export function remoteOf(
  agent: { url: string; calls: Calls; card: AgentCard; endpoint: AgentInterface },
  settings: Settings,
): Remote {
  const { url, calls, card, endpoint } = agent;
  const { streaming, pushNotifications, extensions = [] } = card.capabilities;
  const replays = extensions.some(({ uri }) => uri === REPLAY_EXTENSION);
  const deduplication = extensions.find(({ uri }) => uri === DEDUPLICATION_EXTENSION);
  return {
    url,
    calls,
    settings,
    streams: streaming === true && settings.stream !== false,
    // On the Python SDK 0.3, each subscriber makes the agent store every further chunk once more.
    subscribes: endpoint.protocolVersion !== LEGACY_VERSION || replays || settings.stream === true,
    replays,
    deduplicates: deduplication !== undefined,
    deduplicationWindow: deduplication ? windowOf(deduplication.params?.window) : 0,
    pushes: pushNotifications === true,
  };
}

/** A card gives it in seconds, such as `"86400s"`. One that does not is taken to set no limit. */
function windowOf(stated: unknown): number {
  return /^\d+(\.\d+)?s$/.test(`${stated}`) ? Number.parseFloat(`${stated}`) * 1000 : Infinity;
}
