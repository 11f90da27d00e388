import type { AgentSettings } from "../agent/define.ts";
import type { AgentCard, AgentInterface } from "../protocol/card.ts";
import { ProtocolError } from "../protocol/errors.ts";
import { isLegacyVersion } from "../protocol/legacy/version.ts";
import type { CardSigner } from "./auth/card-signer.ts";
import type { Call } from "./call.ts";
import { agentCard } from "./card.ts";
import { withLegacyFields } from "./legacy/card.ts";
import { legacySignedForm } from "./legacy/signed-form.ts";
import type { Settings } from "./options.ts";

/** Where an agent is served, given the address that the server was reached by. */
export type Interfaces = (agent: string, baseUrl: string) => AgentInterface[];

/** The cards of a server's agents, as they are served. */
export class Cards {
  readonly #settings: Settings;
  readonly #interfaces: Interfaces;

  constructor(settings: Settings, interfaces: Interfaces) {
    this.#settings = settings;
    this.#interfaces = interfaces;
  }

  async publicCard(
    agent: AgentSettings,
    { baseUrl, version }: Pick<Call, "baseUrl" | "version">,
    signer: CardSigner | undefined,
  ): Promise<object> {
    const card = this.#card(agent, baseUrl);
    const isHybrid = this.#settings.legacyCard && isLegacyVersion(version);
    const signed =
      (await signer?.sign(card, baseUrl, isHybrid ? legacySignedForm(card) : undefined)) ?? card;
    return isHybrid ? withLegacyFields(signed) : signed;
  }

  /** The option needs `authenticate`, so whoever gets this far has been authenticated (§13.3). */
  async extendedCard(
    agent: AgentSettings,
    { baseUrl, version, principal: { caller } }: Call,
    signer: CardSigner | undefined,
  ): Promise<AgentCard> {
    const { extendedCard: extend } = this.#settings;
    if (!extend)
      throw new ProtocolError("UNSUPPORTED_OPERATION", "This agent has no extended card");

    // A copy, so that what the function does to it for one caller is never shown to another.
    const copy = structuredClone(this.#card(agent, baseUrl));
    const fields = await extend(copy, { caller });
    const card = { ...copy, ...fields };
    return (
      signer?.sign(card, baseUrl, isLegacyVersion(version) ? legacySignedForm(card) : undefined) ??
      card
    );
  }

  #card(agent: AgentSettings, baseUrl: string): AgentCard {
    return agentCard(agent, baseUrl, this.#interfaces(agent.name, baseUrl), this.#settings);
  }
}
