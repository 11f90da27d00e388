import type { AgentCard } from "../../protocol/card.ts";
import type { Settings } from "../options.ts";

/** The card for a request that named this `A2A-Version`, or none. */
export function cardForVersion(
  card: AgentCard,
  _version: string | undefined,
  _settings: Pick<Settings, "legacyCard">,
): AgentCard {
  return card;
}
