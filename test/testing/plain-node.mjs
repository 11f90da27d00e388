import assert from "node:assert/strict";
import { test } from "node:test";
import { defineAgent } from "longhaul";
import { crashTest, testAgent } from "longhaul/testing";

const order = defineAgent({
  name: "order",
  description: "Asks the stockroom, then the caller",
  async run(task) {
    await task.sleep("overnight", "1d");
    const { text } = await task.delegate("check", { to: "stockroom", message: task.input.text });
    await task.ask("confirm", `${text}. Order?`);
  },
});

test("a task is left waiting, and the agent is not closed", async () => {
  const task = await testAgent(order, { delegates: { stockroom: "In stock" } }).send("Flour");
  assert.equal(task.question.text, "In stock. Order?");
});

test("a crash test", async () => {
  const nap = { ...order, run: (task) => task.sleep("nap", "1h") };
  assert.ok((await crashTest(nap, (agent) => agent.send("Go"))).crashes.length > 0);
});
