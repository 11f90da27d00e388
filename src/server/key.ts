import { randomBytes } from "node:crypto";
import { rm } from "node:fs/promises";
import { readKeyFile } from "../archive/key.ts";
import { createKeyFile } from "../archive/new-file.ts";
import { LonghaulError } from "../protocol/errors.ts";
import type { StoreLocation } from "../store/location.ts";
import type { Store } from "../store/store.ts";
import { KEY_SETTING, Vault } from "../tasks/vault.ts";

export function keyFileOf(databasePath: string): string {
  return `${databasePath}.key`;
}

/** The secret that was given, or set in the environment, or kept beside a SQLite file. */
export function findSecret(location: StoreLocation, given?: string): string | undefined {
  // Trimmed, because a secret that comes from a file or a secret manager often ends in a newline.
  const secret = (given ?? process.env.LONGHAUL_SECRET)?.trim();
  if (secret || location.kind !== "sqlite") return secret || undefined;

  return readKeyFile(keyFileOf(location.path)) || undefined;
}

export async function openVault(
  store: Store,
  location: StoreLocation,
  given?: string,
): Promise<Vault> {
  const secret = findSecret(location, given) ?? (await generateSecret(store, location));
  return Vault.open(store, secret).catch((error: LonghaulError) => {
    if (error.code !== "WRONG_SECRET") throw error;
    const problem = `${sourceOf(location, given)} is not the key of this store`;
    throw new LonghaulError(error.code, problem, { hint: error.hint });
  });
}

function sourceOf(location: StoreLocation, given?: string): string {
  const variable = process.env.LONGHAUL_SECRET?.trim();
  if (given !== undefined && given.trim() !== variable) return 'The option "secret"';
  return variable || location.kind !== "sqlite" ? "LONGHAUL_SECRET" : keyFileOf(location.path);
}

async function generateSecret(store: Store, location: StoreLocation): Promise<string> {
  const secret = randomBytes(32).toString("base64url");
  if (location.kind === "memory") return secret;
  if (location.kind === "postgres") {
    throw new LonghaulError("MISSING_SECRET", "A PostgreSQL store needs LONGHAUL_SECRET", {
      hint: "Give every node the same one; for a new store, make it with `openssl rand -base64 32`",
    });
  }

  const file = keyFileOf(location.path);
  if (await store.settings.get(KEY_SETTING)) {
    throw new LonghaulError("MISSING_SECRET", `The key of the store ${location.path} is missing`, {
      hint: `Set LONGHAUL_SECRET, or put back ${file}`,
    });
  }
  // It is blank, if it is there.
  await rm(file, { force: true });
  // On disk before the store records its fingerprint, or a power cut could lock the store for good.
  await createKeyFile(file, secret);
  return secret;
}
