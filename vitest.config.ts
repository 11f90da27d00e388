import { fileURLToPath } from "node:url";
import { configDefaults, defineConfig } from "vitest/config";

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

/** What must hold on every store. */
const ON_EACH_STORE = [
  "test/{store,agent,server,durability,operator}/**/*.test.ts",
  "test/delegation/{results,people,limits}.test.ts",
];

/** These leave nothing behind in their process, so they share one and load the source once. */
const TIDY = [...ON_EACH_STORE, "src/**/*.test.ts"];

const project = (name: string, { env = {}, ...files }) => ({
  resolve: {
    alias: [
      { find: /^longhaul$/, replacement: source("index.ts") },
      { find: /^longhaul\/(\w+)$/, replacement: source("$1/index.ts") },
    ],
  },
  test: {
    name,
    ...files,
    restoreMocks: true,
    unstubEnvs: true,
    env: {
      // The command line words its hints by these, which `npm test` would pass on to it.
      INIT_CWD: "",
      npm_command: "",
      // What it compiles for a test stays out of the home folder.
      XDG_CACHE_HOME: fileURLToPath(new URL("node_modules/.cache", import.meta.url)),
      ...env,
    },
    // Generous, because they only bound a failure: no test waits for them to pass.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 15 } },
  },
});

export default defineConfig({
  test: {
    globalSetup: "test/support/global-setup.ts",
    maxWorkers: 3,
    projects: [
      project("main", {
        include: ["{test,examples}/**/*.test.ts"],
        exclude: [...configDefaults.exclude, ...TIDY],
      }),
      project("core", { include: TIDY, isolate: false }),
      project("postgres", {
        include: ON_EACH_STORE,
        isolate: false,
        env: { TEST_STORE: "postgres" },
      }),
    ],
  },
});
