import { hash, randomUUID } from "node:crypto";
import { isUuid } from "../protocol/uuid.ts";
import type { Vault } from "./vault.ts";

const TAG_LENGTH: number = 8;

/** A version 7 UUID: ordered by time, so indexes grow at one end, with 74 random bits. */
export function newId(now: number): string {
  const time = now.toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${randomUUID().slice(15)}`;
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
