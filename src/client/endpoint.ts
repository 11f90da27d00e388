/** Choosing which of a card's interfaces to call (§8.3.2). */

import type { AgentInterface } from "../protocol/card.ts";
import { isLocal, isWildcard, readAddress } from "./address.ts";
import { BINDINGS } from "./bindings.ts";
import type { Discovery } from "./discovery.ts";
import { ClientError } from "./errors.ts";
import type { Settings } from "./options.ts";
import type { Binding } from "./transport.ts";

export interface Choice {
  endpoint: AgentInterface;
  binding: Binding;
}

export function chooseEndpoint(found: Discovery, settings: Settings): Choice {
  const bindings = [...(settings.bindings ?? []), ...BINDINGS].filter(
    ({ protocolBinding }) => !settings.binding || isSameBinding(protocolBinding, settings.binding),
  );
  const override = settings.interfaceUrl && readAddress(settings.interfaceUrl).href;

  const choices = found.card.supportedInterfaces.flatMap((offer): Choice[] => {
    const binding = bindings.find((each) => speaks(each, offer));
    const url = override || absolute(offer.url, found.cardUrl);
    if (!binding || !url) return [];
    const { protocolBinding, protocolVersion } = binding;
    return [{ binding, endpoint: { ...offer, url, protocolBinding, protocolVersion } }];
  });

  const [first] = choices;
  if (!first) throw nothingUsable(found, bindings);
  const reachable = override ? first : choices.find((each) => !isMisaddressed(each, found));
  if (reachable) return reachable;

  const { host, pathname } = hostOf(first.endpoint);
  const likely = new URL(found.cardUrl).origin + pathname;
  throw new ClientError(
    "MISADDRESSED_INTERFACE",
    `The card gives the agent's address as ${host}, which only means something on its own machine`,
    { hint: `Have its public URL corrected, or set interfaceUrl, probably to ${likely}` },
  );
}

function speaks(binding: Binding, offer: AgentInterface): boolean {
  // Only major and minor count (§3.6). A list of interfaces is itself a mark of 1.0.
  const [, major = "1", minor = "0"] = /^v?(\d+)(?:\.(\d+))?/.exec(offer.protocolVersion) ?? [];
  return (
    isSameBinding(binding.protocolBinding, offer.protocolBinding) &&
    binding.protocolVersion === `${major}.${minor}`
  );
}

function isSameBinding(one: string, other: string): boolean {
  const plain = (name: string): string =>
    name
      .toUpperCase()
      .replace(/[^A-Z\d]/g, "")
      .replace(/^REST$/, "HTTPJSON");
  return plain(one) === plain(other);
}

/** A gRPC address, which is a host and a port, stays as it is. */
function absolute(url: string, cardUrl: string): string | undefined {
  if (/^[^/]+:\d+$/.test(url)) return url;
  const whole = url && URL.canParse(url, cardUrl) ? new URL(url, cardUrl).href : "";
  return /^(https?|grpcs?):/.test(whole) ? whole : undefined;
}

export function hostOf({ url }: AgentInterface): URL {
  return readAddress(url.replace(/^grpc/, "http"));
}

function isMisaddressed({ endpoint }: Choice, { cardUrl }: Discovery): boolean {
  const [target, source] = [hostOf(endpoint), new URL(cardUrl)];
  if (target.origin === source.origin) return false;
  return isWildcard(target) || (isLocal(target) && !isLocal(source));
}

function nothingUsable({ card, isLegacy }: Discovery, bindings: Binding[]): ClientError {
  const list = (all: Omit<AgentInterface, "url">[]): string =>
    all
      .slice(0, 10)
      .map((each) => `${each.protocolBinding} ${each.protocolVersion}`.slice(0, 40))
      .join(", ") || "nothing";

  const offers = `offers ${list(card.supportedInterfaces)}`;
  const problem = isLegacy
    ? `The card is from before A2A 1.0, and ${offers}`
    : `The card ${offers}`;
  return new ClientError("NO_USABLE_INTERFACE", problem, {
    hint: `With these options the client speaks ${list(bindings)}, at an HTTP URL`,
  });
}
