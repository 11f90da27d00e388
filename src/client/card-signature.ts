/** Checking a card's signatures (§8.4.3). */

import type { JSONWebKeySet, LocalJWKSet } from "jose";
import { type CardReading, readCard } from "../protocol/card-defects.ts";
import { canonicalJson } from "../protocol/json.ts";
import { isRecord } from "../protocol/spelling.ts";
import type { Metadata } from "../protocol/types.ts";
import { isLocal, readAddress, shown } from "./address.ts";
import { ClientError, isTransient } from "./errors.ts";
import type { Http } from "./http/http.ts";
import { refusalIn } from "./http/refusal.ts";
import { parseIfJson } from "./http/reply.ts";
import { Retries } from "./retry.ts";

const MAX_SIGNATURES: number = 16;
const MAX_KEYS_BYTES: number = 1024 * 1024;

/** A JSON Web Key Set, or its URL. */
export type CardKeys = string | { keys: object[] };

/** A card read from what was signed, and from nothing else that was served with it. */
export interface VerifiedCard extends Omit<CardReading, "defects"> {
  /** The `kid` of the key that signed it. */
  signedBy: string;
}

/** The `jku` that a signature names is never followed: a forger would name their own. */
export async function checkSignature(
  served: unknown,
  keys: CardKeys,
  http: Http,
  signal: AbortSignal | undefined,
): Promise<VerifiedCard> {
  const { signatures, ...card } = isRecord(served) ? served : ({} as Metadata);
  if (!Array.isArray(signatures) || signatures.length === 0) throw unverified("is not signed");

  const { base64url, flattenedVerify } = await import("jose");
  const find = await readKeys(keys, http, signal);
  for (const signed of await signedForms(card)) {
    const payload = base64url.encode(signed);
    for (const entry of signatures.slice(0, MAX_SIGNATURES)) {
      const jws = { payload, protected: entry?.protected, signature: entry?.signature };
      const signedBy = (await flattenedVerify(jws, find).catch(() => {}))?.protectedHeader?.kid;
      const reading = signedBy && readCard(JSON.parse(signed));
      if (reading) return { card: reading.card, isLegacy: reading.isLegacy, signedBy };
    }
  }
  throw unverified("was changed after it was signed, or is signed by none of the given keys");
}

/** The fullest first, since only what was signed is used. */
async function signedForms(card: Metadata): Promise<Set<string>> {
  const { sdkForm, specifiedForm } = await import("./card-forms.ts");
  try {
    return new Set([canonicalJson(card), specifiedForm(card), sdkForm(card)]);
  } catch (cause) {
    throw unverified("is too malformed to check", cause);
  }
}

async function readKeys(keys: CardKeys, http: Http, signal?: AbortSignal): Promise<LocalJWKSet> {
  const { createLocalJWKSet } = await import("jose");
  const set = typeof keys === "string" ? await fetchKeys(readAddress(keys), http, signal) : keys;
  try {
    return createLocalJWKSet(set as JSONWebKeySet);
  } catch (cause) {
    throw new ClientError("INVALID_OPTION", "The card's keys are not a JSON Web Key Set", {
      hint: 'Give {"keys": [...]}, or the URL of such a document',
      cause,
    });
  }
}

function fetchKeys(url: URL, http: Http, signal?: AbortSignal): Promise<unknown> {
  const timeout = http.settings.requestTimeout;
  return new Retries(http.settings, signal).run(async () => {
    const reply = await http.open({ method: "GET", url, vet }, { headers: {}, timeout, signal });
    if (reply.isOk) return parseIfJson(await reply.text(timeout, MAX_KEYS_BYTES));

    const error = await refusalIn(reply, timeout);
    if (isTransient(error)) throw error;
    throw unverified(`cannot be checked: ${shown(url)} answers with HTTP ${reply.status}`, error);
  });
}

function vet(url: URL): void {
  if (url.protocol === "https:" || isLocal(url)) return;
  throw new ClientError("INVALID_ADDRESS", `Keys from ${shown(url)} could be changed on the way`, {
    hint: "Use an https:// URL",
  });
}

function unverified(problem: string, cause?: unknown): ClientError {
  return new ClientError("CARD_UNVERIFIED", `The agent's card ${problem}`, {
    hint: "Check the address and the keys with whoever runs the agent",
    cause,
  });
}
