/** Reading any agent's card. What is wrong with one is reported, and the rest is kept. */

import type { AgentCard, AgentExtension, AgentInterface } from "./card.ts";
import { readRequirements, readSchemes } from "./legacy/security.ts";
import { isRecord } from "./spelling.ts";
import type { Metadata } from "./types.ts";

export interface CardDefect {
  /** Such as `skills[0].tags`. */
  field: string;
  problem: string;
}

export interface CardReading {
  /** In the strict spelling, with an empty value wherever a required one could not be read. */
  card: AgentCard;
  defects: CardDefect[];
  /** It has a top-level `url` and no `supportedInterfaces`, as before version 1.0. */
  isLegacy: boolean;
}

/** Undefined for JSON that is no attempt at a card. */
export function readCard(input: unknown): CardReading | undefined {
  if (!isRecord(input)) return undefined;
  const hasInterfaces = Boolean(input.supportedInterfaces ?? input.supported_interfaces);
  const isAgent = "skills" in input || "capabilities" in input;
  if (!hasInterfaces && !(isAgent && ("name" in input || "url" in input))) return undefined;

  const defects: CardDefect[] = [];
  const fields = new Fields(input, "", defects);
  const isLegacy = !hasInterfaces && typeof input.url === "string";
  const interfaces = isLegacy ? [] : fields.objects("supportedInterfaces").map(agentInterface);
  // A card for both versions may give its 0.3 interfaces in the fields of 0.3 alone.
  const isOld = (version: unknown): boolean => /^0\./.test(`${version}`);
  const hasOldFields = typeof input.url === "string" && isOld(input.protocolVersion);
  if (isLegacy || (hasOldFields && !interfaces.some((each) => isOld(each.protocolVersion))))
    interfaces.push(...legacyInterfaces(fields));

  const capabilities = fields.object("capabilities");
  const provider = fields.optional<Metadata>("provider", "an object") && fields.object("provider");
  const schemes = fields.optional<Record<string, Metadata>>("securitySchemes", "an object");
  const card: AgentCard = {
    name: fields.text("name"),
    description: fields.text("description"),
    version: fields.text("version"),
    supportedInterfaces: interfaces,
    capabilities: {
      streaming: capabilities.optional("streaming", "a boolean"),
      pushNotifications: capabilities.optional("pushNotifications", "a boolean"),
      extendedAgentCard:
        capabilities.optional("extendedAgentCard", "a boolean") ??
        fields.optional("supportsAuthenticatedExtendedCard", "a boolean"),
      extensions: capabilities.objects("extensions", false).map(extension),
    },
    defaultInputModes: fields.texts("defaultInputModes") ?? [],
    defaultOutputModes: fields.texts("defaultOutputModes") ?? [],
    skills: fields.objects("skills").map(skill),
    provider: provider && {
      organization: provider.text("organization"),
      url: provider.text("url"),
    },
    documentationUrl: fields.optional("documentationUrl", "a string"),
    iconUrl: fields.optional("iconUrl", "a string"),
    securitySchemes: schemes && readSchemes(schemes),
    securityRequirements: requirements(fields),
  };
  return { card, defects, isLegacy };
}

function agentInterface(fields: Fields): AgentInterface {
  return {
    url: fields.url(),
    protocolBinding: fields.text("protocolBinding"),
    protocolVersion: fields.text("protocolVersion"),
    tenant: fields.optional<string>("tenant", "a string") || undefined,
  };
}

function legacyInterfaces(card: Fields): AgentInterface[] {
  const protocolVersion = card.optional<string>("protocolVersion", "a string") ?? "0.3";
  const at = (fields: Fields, key: string): AgentInterface => ({
    url: fields.url(),
    protocolBinding: fields.optional<string>(key, "a string") ?? "JSONRPC",
    protocolVersion,
  });
  const main = at(card, "preferredTransport");
  const others = card.objects("additionalInterfaces", false).map((other) => at(other, "transport"));
  // The list should repeat the main interface.
  const isOther = ({ url, protocolBinding }: AgentInterface): boolean =>
    url !== main.url || protocolBinding !== main.protocolBinding;
  return [main, ...others.filter(isOther)];
}

function extension(fields: Fields): AgentExtension {
  return {
    uri: fields.text("uri"),
    description: fields.optional("description", "a string"),
    required: fields.optional("required", "a boolean"),
    params: fields.optional("params", "an object"),
  };
}

function skill(fields: Fields): AgentCard["skills"][number] {
  return {
    id: fields.text("id"),
    name: fields.text("name"),
    description: fields.text("description"),
    tags: fields.texts("tags") ?? [],
    examples: fields.texts("examples", false),
    inputModes: fields.texts("inputModes", false),
    outputModes: fields.texts("outputModes", false),
    securityRequirements: requirements(fields),
  };
}

/** Of the card, or of one skill. */
function requirements(fields: Fields): Metadata[] | undefined {
  const old = fields.optional<unknown[]>("security", "a list");
  return fields.optional("securityRequirements", "a list") ?? (old && readRequirements(old));
}

type Kind = "a string" | "a boolean" | "a list" | "an object";

function kindOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "a list";
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}

/** One object of a card. Asking for a field notes what is wrong with it. */
class Fields {
  readonly #object: Metadata;
  readonly #path: string;
  readonly #defects: CardDefect[];

  constructor(object: Metadata, path: string, defects: CardDefect[]) {
    this.#object = object;
    this.#path = path;
    this.#defects = defects;
  }

  flag(key: string, problem: string): void {
    this.#defects.push({ field: this.#path + key, problem });
  }

  optional<T>(key: string, kind: Kind): T | undefined {
    return this.#value(key, kind, false);
  }

  text(key: string): string {
    return this.#value<string>(key, "a string", true) ?? "";
  }

  url(): string {
    const url = this.text("url");
    // gRPC addresses are a host and a port, which parses.
    if (url && !URL.canParse(url) && !/:\d+$/.test(url)) this.flag("url", "is not an absolute URL");
    return url;
  }

  object(key: string): Fields {
    const object = this.#value<Metadata>(key, "an object", true) ?? {};
    return new Fields(object, `${this.#path}${key}.`, this.#defects);
  }

  texts(key: string, isRequired: boolean = true): string[] | undefined {
    const list = this.#value<unknown[]>(key, "a list", isRequired);
    return list?.filter((item, at): item is string => this.#is(item, "a string", `${key}[${at}]`));
  }

  objects(key: string, isRequired: boolean = true): Fields[] {
    return (this.#value<unknown[]>(key, "a list", isRequired) ?? []).flatMap((item, at) =>
      this.#is(item, "an object", `${key}[${at}]`)
        ? new Fields(item as Metadata, `${this.#path}${key}[${at}].`, this.#defects)
        : [],
    );
  }

  #value<T>(key: string, kind: Kind, isRequired: boolean): T | undefined {
    const snakeKey = key.replace(/[A-Z]/g, "_$&").toLowerCase();
    const isSnake = !(key in this.#object) && snakeKey in this.#object;
    if (isSnake) this.flag(key, `is spelled ${snakeKey}`);

    const value = this.#object[isSnake ? snakeKey : key];
    if (!isRequired && (value ?? undefined) === undefined) return undefined;
    if (value === undefined) this.flag(key, "is missing");
    else if (this.#is(value, kind, key)) return value as T;
    return undefined;
  }

  #is(value: unknown, kind: Kind, key: string): boolean {
    if (kindOf(value) === kind) return true;
    this.flag(key, `is ${kindOf(value)}, and must be ${kind}`);
    return false;
  }
}
