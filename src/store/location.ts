import { homedir } from "node:os";
import { resolve } from "node:path";
import { LonghaulError } from "../protocol/errors.ts";

export type StoreLocation = { kind: "memory" } | { kind: "sqlite"; path: string };

export const DEFAULT_STORE: string = "sqlite:.longhaul/tasks.db";

export function parseLocation(url: string): StoreLocation {
  const text = url.trim();
  if (text === "memory" || text === "sqlite::memory:") return { kind: "memory" };

  // A shell does not expand ~ after a colon.
  const path = /^sqlite:(?:\/\/)?(.+)$/.exec(text)?.[1]?.replace(/^~(?=\/)/, homedir());
  if (path) return { kind: "sqlite", path: resolve(path) };

  // The text is not repeated: it may be a mistyped URL with a password in it.
  throw new LonghaulError("INVALID_STORE", "The store URL is not one that Longhaul knows", {
    hint: "Use sqlite:PATH or memory",
  });
}
