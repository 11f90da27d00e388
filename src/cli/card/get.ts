import type { Command } from "commander";
import {
  type CardKeys,
  type Discovery,
  LonghaulError,
  ProtocolError,
  verifyCard,
} from "../../client/index.ts";
import type { AgentCard, AgentSkill } from "../../protocol/card.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { Output } from "../output/output.ts";
import { printableJson } from "../output/printable.ts";
import { agentCommand, inSession } from "../session/command.ts";
import { flag } from "../session/flags.ts";
import { readReference } from "../session/reference.ts";
import type { Session } from "../session/session.ts";
import { readJson, readText } from "../user-file.ts";

const MAX_DEFECTS_SHOWN: number = 20;

interface CardFlags {
  validate?: boolean;
  extended?: boolean;
  verify?: string;
}

type Shown = Pick<Discovery, "card" | "defects" | "raw"> & { signedBy?: string };

export function addCard(program: Command): void {
  agentCommand(program.command("card").description("read an agent's card"), "get", [
    flag("--validate", "fail if the card does not fit the A2A schema"),
    flag("--extended", "the card that the agent shows to an authenticated caller"),
    flag("--verify <keys>", "fail unless it is signed by a key of this JWKS, a URL or a file"),
  ])
    .description("show what an agent is, what it can do and how it is called")
    .action(inSession(run));
}

async function run(session: Session<CardFlags>): Promise<void> {
  const { flags, output, connection } = session;
  const keys = flags.verify === undefined ? undefined : await readKeys(flags.verify);
  let shown = flags.extended ? await extendedCard(session, keys) : await connection.discover();
  if (keys && !flags.extended) {
    const options = { fetch: await connection.network(), signal: session.signal };
    shown = { ...shown, ...(await verifyCard(shown.raw, keys, options)) };
  }

  const { defects } = shown;
  const problems = defects
    .slice(0, MAX_DEFECTS_SHOWN)
    .map((each) => `${each.field} ${each.problem}`);
  if (defects.length > problems.length) problems.push(`has ${defects.length} defects in all`);
  if (flags.validate && problems.length > 0) {
    throw new LonghaulError("CARD_INVALID", `The card is not valid: ${problems.join("; ")}`, {
      hint: "Without --validate, it is shown as far as it can be read",
    });
  }

  output.result(shown.raw, () => {
    printCard(output, shown);
    if (flags.validate) output.field("Valid", "yes", "green");
  });
  for (const problem of problems) output.warn(`In the card, ${problem}`);
}

async function readKeys(typed: string): Promise<CardKeys> {
  const place = readReference(typed);
  if ("url" in place) return place.url.href;
  const text = await readText(place.path, "The key set");
  return readJson(text, `The key set ${place.path}`) as CardKeys;
}

async function extendedCard({ connection, signal }: Session, cardKeys?: CardKeys): Promise<Shown> {
  const agent = await connection.connect({ cardKeys });
  if (!agent.card.capabilities.extendedAgentCard) {
    throw new ProtocolError("UNSUPPORTED_OPERATION", "The agent has no extended card", {
      hint: "Leave out --extended",
    });
  }
  return agent.getExtendedCard({ signal });
}

function printCard(output: Output, { card, raw, signedBy }: Shown): void {
  const { capabilities, provider } = card;
  const yesOrNo = (has: boolean | undefined): string => (has ? "yes" : "no");
  output.field("Name", card.name, "bold");
  output.field("Description", card.description);
  output.field("Version", card.version);
  output.field("Provider", provider && `${provider.organization} ${provider.url}`);
  output.field("Documentation", card.documentationUrl);

  for (const { protocolBinding, protocolVersion, url, tenant } of card.supportedInterfaces) {
    const routing = tenant ? ` (tenant ${tenant})` : "";
    output.field("Interface", `${protocolBinding} ${protocolVersion} ${url}${routing}`);
  }
  output.field("Streaming", yesOrNo(capabilities.streaming));
  output.field("Push notifications", yesOrNo(capabilities.pushNotifications));
  output.field("Extended card", yesOrNo(capabilities.extendedAgentCard));
  for (const { uri, required } of capabilities.extensions ?? []) {
    output.field("Extension", required ? `${uri} (required)` : uri);
  }
  output.field("Input modes", card.defaultInputModes.join(", "));
  output.field("Output modes", card.defaultOutputModes.join(", "));

  printSecurity(output, card);
  const isSigned = isRecord(raw) && Array.isArray(raw.signatures) && raw.signatures.length > 0;
  if (signedBy) output.field("Signature", `verified, by the key ${signedBy}`, "green");
  else output.field("Signature", isSigned ? "present, not verified" : "absent");
  for (const skill of card.skills) output.block("Skill", describeSkill(skill));
}

function printSecurity(output: Output, { securitySchemes = {} }: AgentCard): void {
  const schemes = Object.entries(securitySchemes);
  if (schemes.length === 0) output.field("Security", "none declared");
  for (const [name, scheme] of schemes)
    output.field("Security", `${name} ${printableJson(scheme)}`);
}

function describeSkill(skill: AgentSkill): string {
  const { id, name, description, tags, examples = [], inputModes = [], outputModes = [] } = skill;
  const listed = (label: string, items: string[]): string[] =>
    items.length > 0 ? [`${label}: ${items.join(", ")}`] : [];
  return [
    `${name} (${id})`,
    description,
    ...listed("Tags", tags),
    ...listed("Takes", inputModes),
    ...listed("Gives", outputModes),
    ...examples.map((example) => `Example: ${example}`),
  ].join("\n");
}
