import { createRequire } from "node:module";
import { extname } from "node:path";

interface Registry {
  lookup(extension: string): string | false;
  extension(mediaType: string): string | false;
}

/** What the registry lacks, or knows by a name that is out of use. */
const PREFERRED: ReadonlyMap<string, string> = new Map([
  [".jsonl", "application/jsonl"],
  [".yaml", "application/yaml"],
  [".yml", "application/yaml"],
  [".mp3", "audio/mpeg"],
]);

/** More often source code or the end of a host's name than what they are registered for. */
const MISLEADING: readonly string[] = [".ts", ".mts", ".rs", ".com", ".org", ".ai"];

/** Loaded on first use: it is large, and few commands need it. */
function registry(): Registry {
  return createRequire(import.meta.url)("mime-types");
}

export function mediaTypeOf(filename: string): string | undefined {
  const extension = extname(filename).toLowerCase();
  if (MISLEADING.includes(extension)) return undefined;
  return PREFERRED.get(extension) ?? (registry().lookup(extension) || undefined);
}

export function extensionOf(mediaType: string = ""): string | undefined {
  const essence = mediaType.replace(/;.*/s, "").trim().toLowerCase();
  const preferred = [...PREFERRED].find(([, type]) => type === essence)?.[0];
  const registered = registry().extension(essence);
  return preferred ?? (registered ? `.${registered}` : undefined);
}
