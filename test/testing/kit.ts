import { testAgent } from "longhaul/testing";
import { onTestFinished } from "vitest";
import { testAgent as agentFrom } from "../support/server.ts";

export { agentFrom };

/** An agent under test, from its `run` or any of its fields, closed when the test ends. */
export function kit(fields, options) {
  const agent = testAgent(agentFrom(fields), options);
  onTestFinished(() => agent.close());
  return agent;
}
