import { existsSync, readFileSync } from "node:fs";
import { LonghaulError } from "../protocol/errors.ts";
import { Vault } from "../tasks/vault.ts";

/** Undefined if there is no such file. */
export function readKeyFile(path: string): string | undefined {
  try {
    return existsSync(path) ? readFileSync(path, "utf8").trim() : undefined;
  } catch (error) {
    const message = `Cannot read the key file ${path}: ${(error as Error).message}`;
    throw new LonghaulError("CANNOT_READ", message, { cause: error });
  }
}

/** A store with no record has never had a server, and takes any key. */
export function isKeyOf(record: string | null, secret: string): boolean {
  try {
    if (record !== null) Vault.matching(record, secret);
    return true;
  } catch (error) {
    if ((error as LonghaulError).code === "WRONG_SECRET") return false;
    throw error;
  }
}
