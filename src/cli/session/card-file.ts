/** An agent whose card is in a file. */

import { existsSync } from "node:fs";
import { hostOf } from "../../client/endpoint.ts";
import type { ClientOptions, Discovery } from "../../client/index.ts";
import { type AgentInterface, CARD_PATH } from "../../protocol/card.ts";
import { readCard } from "../../protocol/card-defects.ts";
import { LonghaulError } from "../../protocol/errors.ts";
import { readJson, readText } from "../user-file.ts";

export async function readCardFile(path: string): Promise<Discovery> {
  const failing = (code: string) => (cause: LonghaulError) => {
    throw new LonghaulError(code, cause.message, { hint: cause.hint, cause });
  };
  const raw = await readText(path, "The card")
    .then((text) => readJson(text, `The card ${path}`))
    .catch(failing(existsSync(path) ? "CARD_INVALID" : "CARD_NOT_FOUND"));

  const reading = readCard(raw);
  if (reading) return { ...reading, cardUrl: path, raw, warnings: [] };
  throw new LonghaulError("CARD_INVALID", `${path} is JSON, but not an agent card`, {
    hint: "A card has a name, skills and supportedInterfaces",
  });
}

/** Connects as if the agent served this card. The user chose it, so its origins are trusted. */
export function fromFile(
  { card, raw, cardUrl }: Discovery,
  options: ClientOptions,
): [URL, ClientOptions] {
  const urls = [options.interfaceUrl ?? [], card.supportedInterfaces.map(httpForm)]
    .flat()
    .filter((url) => /^https?:/i.test(url) && URL.canParse(url));
  if (!urls[0]) {
    throw new LonghaulError("CARD_INVALID", `The card ${cardUrl} gives no HTTP address`, {
      hint: "Correct its supportedInterfaces, or give --interface-url",
    });
  }

  const home = new URL(CARD_PATH, urls[0]);
  const send = options.fetch as typeof fetch;
  return [
    home,
    {
      ...options,
      trustedOrigins: [...urls, ...(options.trustedOrigins ?? [])],
      fetch: async (url, init) =>
        `${url}`.endsWith(CARD_PATH) ? Response.json(raw) : send(url, init),
    },
  ];
}

/** A gRPC address has no scheme, or one of its own. */
function httpForm(offer: AgentInterface): string {
  return /^(grpcs?:\/\/)?[^/]+:\d+$/.test(offer.url) ? hostOf(offer).href : offer.url;
}
