/** What comes beside a gateway's first message is stored with it, so that any node can send it on. */

import type { AgentSettings } from "../../agent/define.ts";
import type { SendMessageRequest } from "../../protocol/types.ts";
import type { Checkpoint } from "../../tasks/checkpoints.ts";
import type { Envelope } from "../../tasks/handler.ts";
import type { Forwarded } from "../hop.ts";

type Kept = Checkpoint & Forwarded & { kind: "request" };

export function keepRequest(
  agent: AgentSettings,
  { message, metadata, configuration }: SendMessageRequest,
  envelope: Envelope,
): Kept[] {
  const active = agent.extensions?.filter(({ uri }) => envelope.extensions.includes(uri)) ?? [];
  const extensions = active.length > 0 ? active.map(({ uri }) => uri) : undefined;
  const acceptedOutputModes = configuration?.acceptedOutputModes;
  if (message.taskId || !(metadata || extensions || acceptedOutputModes)) return [];
  return [{ kind: "request", metadata: metadata ?? {}, acceptedOutputModes, extensions }];
}

export function keptRequest(checkpoints: readonly Checkpoint[]): Forwarded | undefined {
  return checkpoints.find((each): each is Kept => each.kind === "request");
}
