import { existsSync, statSync } from "node:fs";
import { createRequire, register } from "node:module";
import { posix, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { createJiti, type Jiti } from "jiti";
import { type Agent, defineAgent } from "../agent/define.ts";
import { explain, LonghaulError } from "../protocol/errors.ts";
import { isRecord } from "../protocol/spelling.ts";
import type { Config } from "../server/options.ts";
import { compileCache } from "./compile-cache.ts";

export const CONFIG_FILES: readonly string[] = ["ts", "mts", "cts", "js", "mjs", "cjs", "json"].map(
  (type) => `longhaul.config.${type}`,
);

/**
 * Loads users' agent and config files, in TypeScript or JavaScript, with no build step. A file
 * gets the Longhaul that is serving it, even if another is installed beside it: with two copies,
 * `instanceof StepError` would be false.
 */
export class Loader {
  readonly #jiti: Jiti;

  constructor() {
    // jiti resolves the imports of what it compiles, and Node those of plain ES modules.
    register("./resolve-hook.js", import.meta.url);
    this.#jiti = createJiti(import.meta.url, {
      alias: entryPoints(),
      interopDefault: false,
      fsCache: compileCache(process.env),
      sourceMaps: true,
    });
  }

  agent(file: string): Promise<Agent> {
    return this.#load(file, "defineAgent", (exported) => {
      if ("execute" in exported)
        throw new Error('it must export default fromExecutor(executor, card), from "longhaul/sdk"');
      return defineAgent(exported as Agent);
    });
  }

  /** The file that was named, or else the one in the working directory, if there is one. */
  async config(named: string | undefined): Promise<Config> {
    const file = named ?? foundConfig();
    if (!file) return {};
    return this.#load(file, "defineConfig", (config: Config) => {
      if (!Array.isArray(config.agents ?? [])) throw new Error('"agents" must be a list');
      return config;
    });
  }

  async #load<T>(file: string, definer: string, accept: (exported: object) => T): Promise<T> {
    try {
      if (!existsSync(file)) throw new Error("there is no such file");
      if (statSync(file).isDirectory()) throw new Error("it is a folder. Name a file in it");
      const module = await this.#jiti.import<{ default?: unknown }>(resolve(file));
      if (!isRecord(module.default)) throw new Error(`it must export default ${definer}({ … })`);
      return accept(module.default);
    } catch (error) {
      throw new LonghaulError("CANNOT_LOAD", `Cannot load ${file}: ${explain(error)}`, {
        cause: error,
      });
    }
  }
}

/** Of two, the one that was passed over might be the one that sets `authenticate`. */
function foundConfig(): string | undefined {
  const found = CONFIG_FILES.filter((file) => existsSync(file));
  if (found.length < 2) return found[0];
  throw new LonghaulError("CANNOT_LOAD", `There are several options files: ${found.join(", ")}`, {
    hint: "Keep one, or choose with --config",
  });
}

/** The file behind `longhaul`, `longhaul/client` and each other name that the package exports. */
function entryPoints(): Record<string, string> {
  const { exports } = createRequire(import.meta.url)("../../package.json") as { exports: object };
  const names = Object.keys(exports).map((subpath) => posix.join("longhaul", subpath));
  return Object.fromEntries(names.map((name) => [name, fileURLToPath(import.meta.resolve(name))]));
}
