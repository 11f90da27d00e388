/** Loads users' agent and config files, in TypeScript or JavaScript, with no build step. */

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { createJiti, type Jiti } from "jiti";
import { type Agent, defineAgent } from "../agent/define.ts";
import { explain, LonghaulError } from "../protocol/errors.ts";
import { isRecord } from "../protocol/spelling.ts";
import type { Config } from "../server/options.ts";

const CONFIG_FILES: readonly string[] = ["ts", "js", "mjs"].map(
  (type) => `longhaul.config.${type}`,
);

export function loadAgent(file: string): Promise<Agent> {
  return load(file, "export default defineAgent({ … })", (exported) =>
    defineAgent(exported as Agent),
  );
}

/** The file that was named, or else the one in the working directory, if there is one. */
export async function loadConfig(named: string | undefined): Promise<Config> {
  const file = named ?? CONFIG_FILES.find((candidate) => existsSync(candidate));
  return file ? load(file, "export default defineConfig({ … })", (exported) => exported) : {};
}

async function load<T>(
  file: string,
  expected: string,
  accept: (exported: object) => T,
): Promise<T> {
  try {
    if (!existsSync(file)) throw new Error("there is no such file");
    const module = await loader().import<{ default?: unknown }>(resolve(file));
    if (!isRecord(module.default)) throw new Error(`it must ${expected}`);
    return accept(module.default);
  } catch (error) {
    throw new LonghaulError("CANNOT_LOAD", `Cannot load ${file}: ${explain(error)}`, {
      cause: error,
    });
  }
}

function loader(): Jiti {
  // A file gets the Longhaul that is serving it, whether or not one is installed beside it.
  const alias = { longhaul: fileURLToPath(import.meta.resolve("longhaul")) };
  return createJiti(import.meta.url, {
    alias,
    interopDefault: false,
    fsCache: false,
    sourceMaps: true,
  });
}
