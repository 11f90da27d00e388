import type { AgentSettings } from "../agent/define.ts";
import type { AgentInterface } from "../protocol/card.ts";
import { agentCard } from "./card.ts";
import { cardForVersion } from "./legacy/card.ts";
import type { Settings } from "./options.ts";

/** Where an agent is served, given the address that the server was reached by. */
export type Interfaces = (agent: string, baseUrl: string) => AgentInterface[];

/** The cards of a server's agents, as they are served. */
export class Cards {
  readonly #settings: Settings;
  readonly #interfaces: Interfaces;

  private constructor(settings: Settings, interfaces: Interfaces) {
    this.#settings = settings;
    this.#interfaces = interfaces;
  }

  static async open(settings: Settings, interfaces: Interfaces): Promise<Cards> {
    return new Cards(settings, interfaces);
  }

  publicCard(agent: AgentSettings, baseUrl: string, version: string | undefined): object {
    const interfaces = this.#interfaces(agent.name, baseUrl);
    const card = agentCard(agent, baseUrl, interfaces, this.#settings);
    return cardForVersion(card, version, this.#settings);
  }
}
