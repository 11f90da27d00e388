import { sql } from "kysely";
import { defineAgent } from "longhaul";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { settingsFrom } from "../../src/server/options.ts";
import { serveFrom } from "../../src/server/serve.ts";
import { parseLocation } from "../../src/store/location.ts";
import { openAdapter } from "../../src/store/open.ts";
import { Store } from "../../src/store/store.ts";
import { systemClock } from "../../src/tasks/clock.ts";
import { freshStore, TEST_SECRET } from "./stores.ts";
import { tablesOf } from "./tables.ts";
import { testVault } from "./vaults.ts";
import { Wire } from "./wire.ts";

/** An agent from its `run`, or from any of its fields. */
export function testAgent(agent) {
  const fields = typeof agent === "function" ? { run: agent } : agent;
  return defineAgent({ name: "test", description: "An agent for a test", ...fields });
}

export function capturedLog() {
  const lines = [];
  return { lines, log: pino({}, { write: (line) => lines.push(JSON.parse(line)) }) };
}

/** The system's clock, which a test can put forward. */
export function movableClock() {
  let offset = 0;
  return { ...systemClock, now: () => Date.now() + offset, advance: (by) => (offset += by) };
}

/**
 * A real server in this process, closed when the test ends. `restart` shuts it down cleanly and
 * starts another on the same store, with new code if it is given some. Beside the options of
 * `serve`, it takes a `clock`, and `tamper`, which may wrap the store's adapter to inject faults.
 */
export async function startServer(agents, options = {}) {
  const { clock = systemClock, tamper = (adapter) => adapter, ...serveOptions } = options;
  const store = options.store ?? (await freshStore());
  const { lines, log } = capturedLog();
  const defaults = { agents: [agents].flat().map(testAgent), port: 0, secret: TEST_SECRET, log };
  const settings = settingsFrom({ ...defaults, ...serveOptions, store });

  const adapter = await openAdapter(parseLocation(store), clock.now);
  // So that a clock which a test has moved is also the one that due times are compared with.
  if (options.clock) adapter.now = () => sql.lit(clock.now());
  const vault = "secret" in options ? undefined : await testVault(new Store(adapter));
  const server = await serveFrom(new Store(tamper(adapter)), { ...settings, vault }, clock);
  onTestFinished(() => server.close());

  return {
    server,
    store,
    adapter,
    logs: lines,
    wire: new Wire(`${server.url}/agents/${server.agents[0]?.name}`),
    async restart(nextAgents = agents) {
      await server.close();
      return startServer(nextAgents, { ...options, store });
    },
  };
}

export function inspectStore({ adapter }) {
  return new Store(adapter);
}

export async function countRows({ adapter: { db } }, table) {
  return (await db.selectFrom(table).select(db.fn.countAll().as("count")).executeTakeFirst()).count;
}

/** Every row of a running server's store, as text to search. */
export async function dumpStore({ adapter: { db }, store }) {
  const tables = await tablesOf(db, parseLocation(store).schema);
  const rows = await Promise.all(
    tables.map(({ name }) => db.selectFrom(name).selectAll().execute()),
  );
  return JSON.stringify(rows, (_, value) =>
    value?.type === "Buffer" ? `${Buffer.from(value.data)}` : value,
  );
}
