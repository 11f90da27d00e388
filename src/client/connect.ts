import { readAddress } from "./address.ts";
import { RemoteAgent } from "./agent.ts";
import { Calls } from "./calls.ts";
import { type CardKeys, checkSignature, type VerifiedCard } from "./card-signature.ts";
import { type Discovery, findCard } from "./discovery.ts";
import { chooseEndpoint, hostOf } from "./endpoint.ts";
import { ClientError } from "./errors.ts";
import type { Handle } from "./handle.ts";
import { Http } from "./http/http.ts";
import { type ClientOptions, settingsFrom } from "./options.ts";
import { readSaved, type SavedHandle } from "./saved.ts";

/**
 * Reads an agent's card and picks a binding that it has. `url` is its base URL or its card's.
 *
 * @example
 * const agent = await connect("http://localhost:4100");
 * const handle = await agent.send("Summarise the report");
 * console.log((await handle.result()).text);
 */
export async function connect(
  url: string | URL,
  options: ClientOptions = {},
): Promise<RemoteAgent> {
  const { address, http } = prepare(url, options);
  const found = await findTrustedCard(address, http);
  const { endpoint, binding } = chooseEndpoint(found, http.settings);

  const transport = await binding.open(endpoint, http, found);
  const host = hostOf(endpoint);
  if (http.settings.credentials && !(transport.isTrusted ?? http.trusts(host))) {
    const problem = `Credentials are for ${address.origin}, and are not sent to ${host.origin}`;
    found.warnings.push(`${problem}, where the card points. To send them, set trustedOrigins`);
  }

  const calls = new Calls(endpoint, transport, http);
  return new RemoteAgent({ url: address.href, found, endpoint, calls, http });
}

/** An agent's card and its defects, even if the agent cannot be called. */
export async function discover(url: string | URL, options: ClientOptions = {}): Promise<Discovery> {
  const { address, http } = prepare(url, options);
  return findTrustedCard(address, http);
}

/** Checks the signature of a card that came by another way, such as from a registry. */
export async function verifyCard(
  card: unknown,
  keys: CardKeys,
  options: ClientOptions = {},
): Promise<VerifiedCard> {
  return checkSignature(card, keys, new Http(settingsFrom(options), []), options.signal);
}

/** Carries on from `handle.save()`, in any process. Credentials are not saved: give them again. */
export async function reattach(saved: SavedHandle, options?: ClientOptions): Promise<Handle> {
  const agent = await connect(readSaved(saved).url, options);
  return agent.attach(saved, { signal: options?.signal });
}

async function findTrustedCard(address: URL, http: Http): Promise<Discovery> {
  const found = await findCard(address, http);
  const { cardKeys, signal } = http.settings;
  if (!cardKeys) return found;
  return { ...found, ...(await checkSignature(found.raw, cardKeys, http, signal)) };
}

function prepare(url: string | URL, options: ClientOptions): { address: URL; http: Http } {
  const settings = settingsFrom(options);
  const address = readAddress(url);
  if (address.username || address.password) {
    // Each escape stands for one byte, which is what btoa takes.
    const login = `${address.username}:${address.password}`.replace(/%([\da-f]{2})/gi, (_, hex) =>
      String.fromCharCode(Number.parseInt(hex, 16)),
    );
    settings.credentials ??= `Basic ${btoa(login)}`;
    address.username = address.password = "";
  }

  const override = settings.interfaceUrl && readAddress(settings.interfaceUrl);
  if (override && (override.username || override.password)) {
    throw new ClientError("INVALID_OPTION", "The option interfaceUrl has a user name or password", {
      hint: "Leave them out of it, and give them as credentials",
    });
  }

  const named = [address, override || [], settings.trustedOrigins ?? []].flat();
  const origins = named.map((each) => readAddress(each).origin);
  return { address, http: new Http(settings, origins) };
}
