/**
 * DBOS with its defaults, as its README sets it up. It has no protocol of its own, so it is given
 * the least that takes the same request and gives the same reply. Its one argument is `postgres://…`.
 * With no Conductor key and no OTLP setting, it talks only to that database.
 */

import { DBOS } from "@dbos-inc/dbos-sdk";
import { listen, readSend } from "./plain.ts";
import { type Order, stepResult } from "./work.ts";

const takeSteps: (seed: string, steps: number) => Promise<string> = DBOS.registerWorkflow(
  async (seed: string, steps: number) => {
    let value = seed;
    for (let index = 0; index < steps; index++) {
      value = await DBOS.runStep(async () => stepResult(value, index), { name: `step ${index}` });
    }
    return value;
  },
  { name: "takeSteps" },
);

DBOS.setConfig({ name: "bench", systemDatabaseUrl: process.argv[2] });
await DBOS.launch();

listen(async (request, response) => {
  const { id, messageId, order } = await readSend(request);
  const { seed, steps } = JSON.parse(order) as Order & { kind: "steps" };
  // Its way to make a repeated request the same request, as ours is.
  const text = await DBOS.withNextWorkflowID(messageId, () => takeSteps(seed, steps));

  const artifacts = [{ artifactId: "result", parts: [{ text }] }];
  const task = { id: messageId, status: { state: "TASK_STATE_COMPLETED" }, artifacts };
  response.end(JSON.stringify({ jsonrpc: "2.0", id, result: { task } }));
});
