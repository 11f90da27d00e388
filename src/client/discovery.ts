/** Finding an agent's card from an address (§8.2). */

import { CARD_PATH, PROTOCOL_VERSION } from "../protocol/card.ts";
import { type CardReading, readCard } from "../protocol/card-defects.ts";
import { below, shown } from "./address.ts";
import { ClientError, hasCode, isTransient } from "./errors.ts";
import type { Http } from "./http/http.ts";
import { refusalIn } from "./http/refusal.ts";
import { parseIfJson } from "./http/reply.ts";
import { Retries } from "./retry.ts";

const LEGACY_CARD_PATH: string = "/.well-known/agent.json";
const MAX_CARD_BYTES: number = 4 * 1024 * 1024;

export interface Discovery extends CardReading {
  /** Where the card was found. */
  cardUrl: string;
  /** The card as it was served. */
  raw: unknown;
  warnings: string[];
}

export async function findCard(address: URL, http: Http): Promise<Discovery> {
  const misses: string[] = [];
  let denial: unknown;

  for (const { url, mustNameAddress } of places(address)) {
    try {
      const retries = new Retries(http.settings, http.settings.signal);
      const found = await retries.run(() => fetchCard(url, http));
      if (typeof found === "string") misses.push(`${shown(url)} ${found}`);
      else if (!mustNameAddress || names(found, address)) return found;
    } catch (error) {
      // Some servers deny every path but their own, so the card may yet be at the next place.
      if (!hasCode(error, "UNAUTHENTICATED", "FORBIDDEN")) throw error;
      denial ??= error;
    }
  }

  throw (
    denial ??
    new ClientError("CARD_NOT_FOUND", `No agent card was found: ${misses[0]}`, {
      hint: "Give the agent's base URL, or the URL of its card",
    })
  );
}

function places(address: URL): { url: URL; mustNameAddress?: boolean }[] {
  if (address.pathname.endsWith(".json")) return [{ url: address }];

  const urls = [below(address, CARD_PATH), below(address, LEGACY_CARD_PATH), address];
  const own = urls.map((url) => ({ url }));
  // The address may be an endpoint of the site's agent. If it is a slip, that is the wrong agent.
  const site = { url: new URL(CARD_PATH, address), mustNameAddress: true };
  return address.pathname === "/" ? own : [...own, site];
}

function names({ card }: Discovery, address: URL): boolean {
  const { pathname } = below(address, "");
  return card.supportedInterfaces.some(
    ({ url }) =>
      URL.canParse(url, address) && below(new URL(url, address), "").pathname === pathname,
  );
}

/** The card, or the words for what is there instead. */
async function fetchCard(url: URL, http: Http): Promise<Discovery | string> {
  const { requestTimeout: timeout, signal, protocolVersion = PROTOCOL_VERSION } = http.settings;
  const headers = { accept: "application/json", "a2a-version": protocolVersion };
  const reply = await http.open({ method: "GET", url }, { headers, timeout, signal });
  if (!reply.isOk) {
    const error = await refusalIn(reply, timeout);
    if (isTransient(error) || reply.status === 401 || reply.status === 403) throw error;
    return `answers with HTTP ${reply.status}`;
  }

  const text = await reply.text(timeout, MAX_CARD_BYTES);
  const raw = parseIfJson(text);
  const reading = readCard(raw);
  if (!reading && raw !== undefined) return "is JSON, but not a card";
  if (!reading) return /^\s*</.test(text) ? "is a web page" : "is not JSON";

  const isOldPath = url.pathname.endsWith(LEGACY_CARD_PATH);
  const warnings = isOldPath
    ? [`The card is at ${LEGACY_CARD_PATH}; A2A 1.0 has ${CARD_PATH}`]
    : [];
  return { ...reading, cardUrl: reply.url.href, raw, warnings };
}
