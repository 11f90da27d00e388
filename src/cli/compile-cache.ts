import { mkdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { join } from "node:path";

/**
 * Where compiled files are kept, so that a start with none changed does not load the compiler.
 * They are run, and an options file may hold secrets: with no folder that is this user's alone,
 * nothing is kept.
 */
export function compileCache(env: NodeJS.ProcessEnv): string | false {
  const { version } = createRequire(import.meta.url)("jiti/package.json") as { version: string };
  try {
    const cache = env.XDG_CACHE_HOME || join(homedir(), ".cache");
    const folder = join(cache, "longhaul", `jiti-${version}`);
    mkdirSync(folder, { recursive: true, mode: 0o700 });

    const { uid, mode } = statSync(folder);
    return uid === process.getuid?.() && (mode & 0o077) === 0 && folder;
  } catch {
    return false;
  }
}
