import { hash, randomUUID } from "node:crypto";
import { isUuid } from "../protocol/uuid.ts";
import type { Vault } from "./vault.ts";

const TAG_LENGTH: number = 8;

/** A version 7 UUID: ordered by time, so indexes grow at one end, with 74 random bits. */
export function newId(now: number): string {
  // In two parts, since a number past 31 bits is many times slower to write.
  const high = Math.floor(now / 0x10000)
    .toString(16)
    .padStart(8, "0");
  const low = (now & 0xffff).toString(16).padStart(4, "0");
  return `${high}-${low}-7${randomUUID().slice(15)}`;
}

/** A UUID that is the same on every replay, no easier to guess than `id`, and of the same time. */
export function derivedId(id: string, purpose: string): string {
  const hex = hash("sha256", `${id}\n${purpose}`);
  return `${id.slice(0, 15)}${hex.slice(0, 3)}-a${hex.slice(3, 6)}-${hex.slice(6, 18)}`;
}

/** A UUID that ends in a tag over the rest, so any node can tell that this store issued it. */
export function newContextId(now: number, vault: Vault): string {
  return tagged(newId(now), vault);
}

export function isIssuedContextId(id: string, vault: Vault): boolean {
  return isUuid(id) && id === tagged(id, vault);
}

function tagged(id: string, vault: Vault): string {
  const stem = id.slice(0, -TAG_LENGTH);
  return stem + vault.digest("context", stem).slice(0, TAG_LENGTH);
}
