import type { AgentSettings } from "../agent/define.ts";
import type { AgentCard, AgentExtension, AgentInterface } from "../protocol/card.ts";
import {
  APPROVAL_EXTENSION,
  DEDUPLICATION_EXTENSION,
  REPLAY_EXTENSION,
  RETENTION_EXTENSION,
  WEBHOOKS_EXTENSION,
} from "../protocol/extensions.ts";
import { JWKS_PATH } from "../push/keys.ts";
import { DEDUPLICATION_WINDOW_MS } from "../tasks/deduplication.ts";
import { policiesFor, type RetentionPolicy } from "../tasks/retention.ts";
import type { Scheme } from "./auth/scheme.ts";
import type { Settings } from "./options.ts";

const REPLAY: AgentExtension = {
  uri: REPLAY_EXTENSION,
  description: "SubscribeToTask resumes after the event named by Last-Event-ID, with no snapshot",
};

const DEDUPLICATION: AgentExtension = {
  uri: DEDUPLICATION_EXTENSION,
  description: "Sending the same message again, with a UUID as its messageId, changes nothing",
  params: { window: inSeconds(DEDUPLICATION_WINDOW_MS) },
};

const DEFAULT_MODES: string[] = ["text/plain", "application/json"];

export function agentPath(name: string): string {
  return `/agents/${name}`;
}

export function agentCard(
  agent: AgentSettings,
  baseUrl: string,
  supportedInterfaces: AgentInterface[],
  settings: Settings,
): AgentCard {
  const { name, description, version, provider, documentationUrl, iconUrl } = agent;

  return {
    name,
    description,
    version,
    provider,
    documentationUrl,
    iconUrl,
    supportedInterfaces,
    capabilities: {
      streaming: true,
      pushNotifications: true,
      extendedAgentCard: settings.extendedCard !== undefined,
      extensions: [
        REPLAY,
        ...(agent.deduplicate ? [DEDUPLICATION] : []),
        {
          uri: WEBHOOKS_EXTENSION,
          description: "Each webhook post has a JWT in its Longhaul-Signature header",
          params: { jwksUrl: baseUrl + JWKS_PATH },
        },
        ...retention(policiesFor(settings.retention, name)),
        ...approvals(agent),
        ...(agent.extensions ?? []),
      ],
    },
    defaultInputModes: agent.defaultInputModes ?? DEFAULT_MODES,
    defaultOutputModes: agent.defaultOutputModes ?? DEFAULT_MODES,
    // The specification requires at least one.
    skills: agent.skills?.length
      ? agent.skills.map(({ needsApproval: _, ...skill }) => skill)
      : [{ id: name, name, description, tags: [name] }],
    ...security(settings.authenticate ?? []),
    ...agent.engine?.card,
  };
}

/** Any one scheme will do, so each is a requirement of its own. */
function security(
  schemes: readonly Scheme[],
): Pick<AgentCard, "securitySchemes" | "securityRequirements"> {
  const declared = schemes.filter(({ declaration }) => declaration);
  if (declared.length === 0) return {};
  return {
    securitySchemes: Object.fromEntries(
      declared.map(({ name, declaration = {} }) => [name, declaration]),
    ),
    securityRequirements: declared.map(({ name, scopes = [] }) => ({
      schemes: { [name]: { list: scopes } },
    })),
  };
}

function retention(given: readonly RetentionPolicy[]): AgentExtension[] {
  const policies = given.map(({ after, onlyIfReceived }) => ({
    after: inSeconds(after),
    onlyIfReceived,
  }));
  const description = "A finished task is removed once any of these policies applies to it";
  return policies.length > 0
    ? [{ uri: RETENTION_EXTENSION, description, params: { policies } }]
    : [];
}

/** As protobuf writes a Duration. The Python SDK cannot verify a card that has a whole number in it. */
function inSeconds(milliseconds: number): string {
  return `${milliseconds / 1000}s`;
}

function approvals(agent: AgentSettings): AgentExtension[] {
  const skills = agent.skills?.filter((skill) => skill.needsApproval).map(({ id }) => id) ?? [];
  const description = "These skills wait in INPUT_REQUIRED for a person's approval";
  return skills.length > 0 ? [{ uri: APPROVAL_EXTENSION, description, params: { skills } }] : [];
}
