/** The server under a soak. It answers each message from its parent with what it is holding. */

import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent, serve } from "longhaul";

const [store, silenceMs] = process.argv.slice(2);

const agent = defineAgent({
  name: "soak",
  description: "Writes as much, and as slowly, as it is told to",
  async run(task) {
    const { steps, chunks, bytes, pauseMs } = JSON.parse(task.input.text);
    for (let index = 0; index < steps; index++) {
      await task.step(`write ${index}`, async (step) => {
        const out = step.artifact(`out ${index}`);
        step.progress(`Part ${index}`);
        for (let chunk = 0; chunk < chunks; chunk++) {
          await out.append("x".repeat(bytes));
          await sleep(pauseMs, undefined, { signal: step.signal });
        }
      });
    }
  },
});

const { url, operatorToken } = await serve({
  agents: [agent],
  port: 0,
  store,
  secret: "a secret for the soak",
  log: "error",
  limits: { silenceMs: Number(silenceMs) },
  webhooks: { allow: ["127.0.0.1"], retry: { delay: 100 } },
});

process.on("disconnect", () => process.exit());
process.on("message", () => {
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  const resources = process.getActiveResourcesInfo();
  process.send({
    heap: heapUsed + external,
    rss,
    sockets: resources.filter((name) => name === "TCPSocketWrap").length,
  });
});
process.send({ url, operatorToken });
