import type { AgentSettings } from "../agent/define.ts";
import type { AgentCard, AgentInterface } from "../protocol/card.ts";
import { ProtocolError } from "../protocol/errors.ts";
import type { CardSigner } from "./auth/card-signer.ts";
import type { Call } from "./call.ts";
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

  async publicCard(
    agent: AgentSettings,
    { baseUrl, version }: Pick<Call, "baseUrl" | "version">,
    signer: CardSigner | undefined,
  ): Promise<object> {
    const card = this.#card(agent, baseUrl);
    return cardForVersion((await signer?.sign(card, baseUrl)) ?? card, version, this.#settings);
  }

  /** The option needs `authenticate`, so whoever gets this far has been authenticated (§13.3). */
  async extendedCard(
    agent: AgentSettings,
    { baseUrl, principal: { caller } }: Call,
    signer: CardSigner | undefined,
  ): Promise<AgentCard> {
    const { extendedCard: extend } = this.#settings;
    if (!extend)
      throw new ProtocolError("UNSUPPORTED_OPERATION", "This agent has no extended card");

    // A copy, so that what the function does to it for one caller is never shown to another.
    const copy = structuredClone(this.#card(agent, baseUrl));
    const fields = await extend(copy, { caller });
    const card = { ...copy, ...fields };
    return signer?.sign(card, baseUrl) ?? card;
  }

  #card(agent: AgentSettings, baseUrl: string): AgentCard {
    return agentCard(agent, baseUrl, this.#interfaces(agent.name, baseUrl), this.#settings);
  }
}
