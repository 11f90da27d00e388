/**
 * JSON that is all tiny values takes many times its length in memory, and JSON that is all new keys
 * takes seconds to parse, so both count too.
 */

import { countValues, type JsonLimits, requireWithin } from "../protocol/json.ts";
import { MAX_KEY_LENGTH } from "../protocol/key-count.ts";
import { type ClientError, tooLarge } from "./errors.ts";

const VALUE_BYTES: number = 16;
const KEY_BYTES: number = 256;
/** So few take no time, and any task has some. */
const FREE_KEYS: number = 1000;

/** What some JSON counts for against `maxTaskBytes`. */
export function weightOf(json: string): number {
  return Math.max(json.length, countValues(json) * VALUE_BYTES);
}

/** What one response may hold. */
export function limitsIn(maxTaskBytes: number): JsonLimits {
  return {
    jsonValues: Math.floor(maxTaskBytes / VALUE_BYTES),
    jsonKeys: FREE_KEYS + Math.floor(maxTaskBytes / KEY_BYTES),
  };
}

export function tooHeavy(maxTaskBytes: number): ClientError {
  const rates = `${VALUE_BYTES} bytes a value or ${KEY_BYTES} a key`;
  const what = `The response has a key of over ${MAX_KEY_LENGTH} characters or, at ${rates},`;
  return tooLarge(what, maxTaskBytes, "maxTaskBytes");
}

/** Call before parsing. */
export function refuseHeavy(json: string, maxTaskBytes: number): void {
  if (json.length <= Math.min(maxTaskBytes / KEY_BYTES, MAX_KEY_LENGTH)) return;
  const { jsonValues, jsonKeys } = limitsIn(maxTaskBytes);
  try {
    requireWithin(json, Infinity, jsonValues, jsonKeys);
  } catch {
    throw tooHeavy(maxTaskBytes);
  }
}
