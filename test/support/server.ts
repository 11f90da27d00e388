import { defineAgent, serve } from "longhaul";
import { pino } from "pino";
import { onTestFinished } from "vitest";
import { freshStore, TEST_SECRET } from "./stores.ts";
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

/**
 * A real server in this process, closed when the test ends. `restart` shuts it down cleanly and
 * starts another on the same store, with new code if it is given some.
 */
export async function startServer(agents, options = {}) {
  const store = options.store ?? (await freshStore());
  const { lines, log } = capturedLog();
  const server = await serve({
    agents: [agents].flat().map(testAgent),
    port: 0,
    secret: TEST_SECRET,
    log,
    ...options,
    store,
  });
  onTestFinished(() => server.close());

  return {
    server,
    store,
    logs: lines,
    wire: new Wire(`${server.url}/agents/${server.agents[0].name}`),
    async restart(nextAgents = agents) {
      await server.close();
      return startServer(nextAgents, { ...options, store });
    },
  };
}
