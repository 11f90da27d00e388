import { existsSync, statSync } from "node:fs";
import Module, { createRequire, register } from "node:module";
import { dirname, join, posix, resolve, sep } from "node:path";
import { unescape as decodeUrl } from "node:querystring";
import { fileURLToPath } from "node:url";
import { isModuleNamespaceObject } from "node:util/types";
import { createJiti, type Jiti } from "jiti";
import * as longhaul from "../index.ts";
import { explain, LonghaulError } from "../protocol/errors.ts";
import { isRecord } from "../protocol/spelling.ts";
import { type Config, OPTION_NAMES } from "../server/options.ts";
import { compileCache } from "./compile-cache.ts";

export const CONFIG_FILES: readonly string[] = ["ts", "mts", "cts", "js", "mjs", "cjs", "json"].map(
  (type) => `longhaul.config.${type}`,
);

/** Formats that other tools take. */
const UNREAD_FILES: readonly string[] = ["yaml", "yml", "toml", "jsonc", "json5"].map(
  (type) => `longhaul.config.${type}`,
);

const OWN_CODE: string = fileURLToPath(new URL("..", import.meta.url));

interface Exports {
  __esModule?: boolean;
  default?: Exports;
}

/**
 * Loads users' agent and config files, in TypeScript or JavaScript, with no build step. A file
 * gets the Longhaul that is serving it, even if another is installed beside it: with two copies,
 * `instanceof StepError` would be false.
 */
export class Loader {
  readonly #jiti: Jiti;

  constructor() {
    // jiti resolves the imports of what it compiles, and Node those of plain ES modules and CommonJS.
    const files = entryPoints();
    redirectRequire(files);
    register("./resolve-hook.js", import.meta.url);
    this.#jiti = createJiti(import.meta.url, {
      // Given only the files, jiti would compile a second copy of them for a `require`.
      virtualModules: lazyModules(files),
      interopDefault: false,
      fsCache: compileCache(process.env),
      sourceMaps: true,
    });
  }

  agent(file: string): Promise<longhaul.Agent> {
    return this.#load(file, "defineAgent", (exported) => {
      if ("execute" in exported)
        throw new Error('it must export default fromExecutor(executor, card), from "longhaul/sdk"');
      if ("agents" in exported) throw new Error("it is an options file. Name it with --config");
      return longhaul.defineAgent(exported as longhaul.Agent);
    });
  }

  /** The file that was named, or else the one in the working directory, if there is one. */
  async config(named: string | undefined, agentFiles: readonly string[] = []): Promise<Config> {
    const file = named ?? foundConfig(agentFiles);
    if (!file) return {};
    return this.#load(file, "defineConfig", (config: Config, module) => {
      if ("run" in config) throw new Error("it is an agent, and not an options file");
      const stray = OPTION_NAMES.find((name) => Object.hasOwn(module, name) && !(name in config));
      if (stray) {
        throw new Error(
          `it exports "${stray}" by name, which sets nothing. Put it in the default export, or rename it`,
        );
      }
      const { agents = [] } = config;
      if (Array.isArray(agents) && agents.every(isRecord)) return config;
      throw new Error('"agents" must be a list of agents. Import each from its file');
    });
  }

  async #load<T>(
    file: string,
    definer: string,
    accept: (exported: object, module: Exports) => T,
  ): Promise<T> {
    try {
      if (!existsSync(file)) throw new Error(`there is no such file as ${resolve(file)}`);
      if (statSync(file).isDirectory()) throw new Error("it is a folder. Name a file in it");
      const module = await this.#jiti.import<Exports>(resolve(file));
      const exported = await defaultOf(module);
      if (!isRecord(exported)) throw new Error(`it must export default ${definer}({ … })`);
      return accept(exported, module);
    } catch (cause) {
      const place = placeOf(cause);
      const problem = place ? `${explain(cause)} (at ${place})` : explain(cause);
      throw new LonghaulError("CANNOT_LOAD", `Cannot load ${file}: ${problem}`, { cause });
    }
  }
}

/** What `export default` gave, even if `tsc` has made CommonJS of it, or else `module.exports`. */
function defaultOf(module: Exports): unknown {
  if (module.default?.__esModule) return module.default.default;
  const isCommonJs = !module.__esModule && !isModuleNamespaceObject(module);
  return module.default ?? (isCommonJs && Object.keys(module).length > 0 ? module : undefined);
}

/** The line of the user's own code that an error came from. */
function placeOf(error: unknown): string | undefined {
  const frames = `${Object(error).stack}`.matchAll(
    /^ +at (?:.*? \()?(?:file:\/\/)?(\/.+:\d+):\d+\)?$/gm,
  );
  return Array.from(frames, ([, place]) => decodeUrl(place as string)).find(isUsersFile);
}

export function isUsersFile(path: string): boolean {
  return !path.startsWith(OWN_CODE) && !path.split(sep).includes("node_modules");
}

/** No file is passed over in silence: it might be the one that sets `authenticate` or `store`. */
function foundConfig(agentFiles: readonly string[]): string | undefined {
  const found = CONFIG_FILES.filter((file) => existsSync(file));
  if (found.length === 1) return found[0];
  if (found.length > 1) {
    const hint = "Keep one, or choose with --config";
    throw passedOver(`There are several options files: ${found.join(", ")}`, hint);
  }

  const unread = UNREAD_FILES.find((file) => existsSync(file));
  if (unread)
    throw passedOver(`${unread} cannot be read`, "Write it as longhaul.config.ts or .json");

  const beside = agentFiles
    .flatMap((agent) => CONFIG_FILES.map((file) => join(dirname(agent), file)))
    .find((file) => existsSync(file));
  if (!beside) return undefined;
  const hint = "Start in its folder, or name it or another with --config";
  throw passedOver(`${beside} is beside an agent, but not in the working directory`, hint);
}

function passedOver(problem: string, hint: string): LonghaulError {
  return new LonghaulError("CANNOT_LOAD", problem, { hint });
}

/** The file behind `longhaul`, `longhaul/client` and each other name that the package exports. */
function entryPoints(): Map<string, string> {
  const { exports } = createRequire(import.meta.url)("../../package.json") as { exports: object };
  const names = Object.keys(exports).map((subpath) => posix.join("longhaul", subpath));
  return new Map(names.map((name) => [name, fileURLToPath(import.meta.resolve(name))]));
}

/** Each is loaded when it is first asked for, so that no start pays for the rest. */
function lazyModules(files: Map<string, string>): Record<string, unknown> {
  const require = createRequire(import.meta.url);
  const modules = {};
  for (const [name, file] of files)
    Object.defineProperty(modules, name, { enumerable: true, get: () => require(file) });
  return modules;
}

/** Node 20 has no public hook for `require`. */
function redirectRequire(files: Map<string, string>): void {
  const loader = Module as unknown as {
    _resolveFilename(name: string, ...rest: unknown[]): string;
  };
  const next = loader._resolveFilename.bind(loader);
  loader._resolveFilename = (name, ...rest) => files.get(name) ?? next(name, ...rest);
}
