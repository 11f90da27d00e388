import { fileURLToPath } from "node:url";
import { configDefaults, defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

const source = (path: string) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

/** What must hold on every store. */
const ON_EACH_STORE = [
  "test/{store,agent,server,durability,operator}/**/*.test.ts",
  "test/delegation/{results,people,limits,absence}.test.ts",
];

/** These change their process for good, so each has its own. The rest share, and load the source once. */
const UNTIDY = [
  "test/docs/**/*.test.ts",
  // Importing undici puts it behind Node's own `fetch`.
  "test/chaos/chaos.test.ts",
  "test/client/long-waits.test.ts",
];

/** The largest files go first. This one is small and slow, and would leave the other workers idle. */
class SlowFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => moduleId.endsWith("durability/kill.test.ts");
    return (await super.sort(files)).sort(
      (a, b) => a.project.name.localeCompare(b.project.name) || isSlow(b) - isSlow(a),
    );
  }
}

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
      // Node would parse these certificates at each start, and no test leaves the machine.
      NODE_EXTRA_CA_CERTS: "",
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
    // Many tests wait for a lease or a timeout, so it takes this many to keep two cores busy.
    maxWorkers: 4,
    sequence: { sequencer: SlowFirst },
    projects: [
      project("isolated", { include: UNTIDY }),
      project("main", {
        include: ["{src,test,examples}/**/*.test.ts"],
        exclude: [...configDefaults.exclude, ...UNTIDY],
        isolate: false,
      }),
      project("postgres", {
        include: ON_EACH_STORE,
        isolate: false,
        env: { TEST_STORE: "postgres" },
      }),
    ],
  },
});
