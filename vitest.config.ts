import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

const project = (name: string, include: string[], env = {}) => ({
  resolve: {
    alias: [
      { find: /^longhaul$/, replacement: source("index.ts") },
      { find: /^longhaul\/(\w+)$/, replacement: source("$1/index.ts") },
    ],
  },
  test: {
    name,
    include,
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
      project("main", ["{src,test,examples}/**/*.test.ts"]),
      // What must hold on every store runs again on PostgreSQL.
      project(
        "postgres",
        [
          "test/{store,agent,server,durability,operator}/**/*.test.ts",
          "test/delegation/{results,people,limits}.test.ts",
        ],
        {
          TEST_STORE: "postgres",
        },
      ),
    ],
  },
});
