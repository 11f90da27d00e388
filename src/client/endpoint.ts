/** Choosing which of a card's interfaces to call (§8.3.2). */

import { type AgentInterface, PROTOCOL_VERSION } from "../protocol/card.ts";
import { LEGACY_VERSION } from "../protocol/legacy/version.ts";
import { isLocal, isWildcard, readAddress } from "./address.ts";
import { BINDINGS } from "./bindings.ts";
import type { Discovery } from "./discovery.ts";
import { ClientError } from "./errors.ts";
import { LEGACY_BINDINGS } from "./legacy/bindings.ts";
import type { Settings } from "./options.ts";
import type { Binding } from "./transport.ts";

export interface Choice {
  endpoint: AgentInterface;
  binding: Binding;
}

/** Version 0.3 is taken only if no later one can be, with a warning in `found` unless it was asked for. */
export function chooseEndpoint(found: Discovery, settings: Settings): Choice {
  const choice = bestChoice(found, settings);
  if (isLegacy(choice) && !settings.protocolVersion) {
    found.warnings.push(
      `The agent is called in A2A ${LEGACY_VERSION}: its card offers no usable interface of ${PROTOCOL_VERSION}`,
    );
  }
  return choice;
}

function bestChoice(found: Discovery, settings: Settings): Choice {
  const bindings = [...(settings.bindings ?? []), ...BINDINGS, ...LEGACY_BINDINGS].filter(
    ({ protocolBinding, protocolVersion }) =>
      isSameBinding(protocolBinding, settings.binding || protocolBinding) &&
      protocolVersion === (settings.protocolVersion ?? protocolVersion),
  );
  const override = settings.interfaceUrl && readAddress(settings.interfaceUrl).href;

  const choices = found.card.supportedInterfaces.flatMap((offer): Choice[] => {
    const binding = bindings.find((each) => speaks(each, offer));
    const url = override || absolute(offer.url, found.cardUrl);
    if (!binding || !url) return [];
    const { protocolBinding, protocolVersion } = binding;
    return [{ binding, endpoint: { ...offer, url, protocolBinding, protocolVersion } }];
  });

  choices.sort((one, other) => rank(one) - rank(other));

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

/** The card's order decides, except in 0.3, whose SDKs damage files over HTTP+JSON. */
function rank(choice: Choice): number {
  if (!isLegacy(choice)) return 0;
  return choice.binding.protocolBinding === "JSONRPC" ? 1 : 2;
}

function isLegacy({ binding }: Choice): boolean {
  return binding.protocolVersion === LEGACY_VERSION;
}

function speaks(binding: Binding, offer: AgentInterface): boolean {
  // Only major and minor count (§3.6). A list of interfaces is itself a mark of 1.0.
  const [, major = "1", minor = "0"] = /^v?(\d+)(?:\.(\d+))?/.exec(offer.protocolVersion) ?? [];
  // Version 0.2 has the methods and objects of 0.3, and many 0.3 agents still name it.
  const version = `${major}.${minor}`.replace(/^0\.2$/, LEGACY_VERSION);
  return (
    isSameBinding(binding.protocolBinding, offer.protocolBinding) &&
    binding.protocolVersion === version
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
  // A backslash ends a URL's host, so the host that was checked would not be the one called.
  if (/^[^/]+:\d+$/.test(url)) return url.replaceAll("\\", "%5C");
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

function nothingUsable({ card }: Discovery, bindings: Binding[]): ClientError {
  const list = (all: Omit<AgentInterface, "url">[]): string =>
    all
      .slice(0, 10)
      .map((each) => `${each.protocolBinding} ${each.protocolVersion}`.slice(0, 40))
      .join(", ") || "nothing";

  const problem = `The card offers ${list(card.supportedInterfaces)}`;
  return new ClientError("NO_USABLE_INTERFACE", problem, {
    hint: `With these options the client speaks ${list(bindings)}`,
  });
}
