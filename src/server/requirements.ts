/** What a request must meet before it is acted on. */

import type { AgentSettings } from "../agent/define.ts";
import { PROTOCOL_VERSION } from "../protocol/card.ts";
import { ProtocolError } from "../protocol/errors.ts";
import type { Message, Part } from "../protocol/types.ts";
import { exceeds, type Limits, nameLimit } from "../tasks/limits.ts";

/** Only major and minor count, and no version at all means 0.3 (§3.6). */
export function requireVersion(requested: string | undefined): void {
  if (requested === PROTOCOL_VERSION || /^1\.0(\.\d+)?$/.test(requested ?? "")) return;

  const version = requested ? requested.slice(0, 20) : "0.3, which no A2A-Version header means,";
  throw new ProtocolError("VERSION_NOT_SUPPORTED", `A2A version ${version} is not supported`, {
    hint: `Send the header A2A-Version: ${PROTOCOL_VERSION}`,
  });
}

export function requireExtensions(agent: AgentSettings, requested: readonly string[]): void {
  const missing = agent.extensions?.find(
    ({ required, uri }) => required && !requested.includes(uri),
  );
  if (!missing) return;

  throw new ProtocolError(
    "EXTENSION_SUPPORT_REQUIRED",
    `The extension ${missing.uri} is required`,
    {
      hint: "Name it in the A2A-Extensions header",
    },
  );
}

/** The agent's extensions that were asked for. Any other is ignored (§4.6.3). */
export function activeExtensions(agent: AgentSettings, requested: readonly string[]): string[] {
  return agent.extensions?.map(({ uri }) => uri).filter((uri) => requested.includes(uri)) ?? [];
}

/** A message is stored, and streamed, inside one event. */
export function requireSize(limits: Limits, message: Message): void {
  // Base64 takes a byte a character, so files need not be serialised to be measured.
  const fileBytes = message.parts.reduce((sum, { raw }) => sum + (raw?.length ?? 0), 0);
  const withoutBytes = (part: Part): Part => (part.raw ? { ...part, raw: "" } : part);
  const rest = fileBytes > 0 ? { ...message, parts: message.parts.map(withoutBytes) } : message;
  if (!exceeds(JSON.stringify(rest), limits.eventBytes - fileBytes)) return;
  const problem = `The message is over ${nameLimit(limits, "eventBytes")}`;
  throw new ProtocolError("TOO_LARGE", problem, { field: "message" });
}

/** Only an agent that lists its input modes refuses anything, and only parts that state a type. */
export function requireInputModes(agent: AgentSettings, message: Message): void {
  if (!agent.defaultInputModes) return;
  const ofSkills = agent.skills?.flatMap((skill) => skill.inputModes ?? []) ?? [];
  const modes = [...new Set([...agent.defaultInputModes, ...ofSkills].map(essence))];

  message.parts.forEach(({ mediaType }, index) => {
    if (!mediaType) return;
    const type = essence(mediaType);
    if ([type, type.replace(/\/.*/, "/*"), "*/*"].some((mode) => modes.includes(mode))) return;

    const field = `message.parts[${index}].mediaType`;
    const problem = `${field} is ${type.slice(0, 100)}, which this agent does not accept`;
    throw new ProtocolError("CONTENT_TYPE_NOT_SUPPORTED", problem, {
      field,
      hint: `Send one of ${modes.join(", ")}`,
    });
  });
}

/** A media type without its parameters. */
export function essence(mediaType: string): string {
  return (mediaType.split(";", 1)[0] as string).trim().toLowerCase();
}
