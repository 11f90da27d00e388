/** JSON that is all tiny values takes many times its length in memory, so values count too. */

import { countValues } from "../protocol/json.ts";
import { type ClientError, tooLarge } from "./errors.ts";

const VALUE_BYTES: number = 16;

/** What some JSON counts for against `maxTaskBytes`. */
export function weightOf(json: string): number {
  return Math.max(json.length, countValues(json) * VALUE_BYTES);
}

export function valuesIn(maxTaskBytes: number): number {
  return Math.floor(maxTaskBytes / VALUE_BYTES);
}

export function tooHeavy(maxTaskBytes: number): ClientError {
  return tooLarge(`The response, at ${VALUE_BYTES} bytes a value,`, maxTaskBytes, "maxTaskBytes");
}

/** Call before parsing. */
export function refuseHeavy(json: string, maxTaskBytes: number): void {
  const limit = valuesIn(maxTaskBytes);
  if (json.length > limit && countValues(json, limit) > limit) throw tooHeavy(maxTaskBytes);
}
