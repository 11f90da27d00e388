import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent } from "longhaul";

const dir = process.env.WORK_DIR;
const note = (line) => appendFileSync(join(dir, "ledger"), `${line}\n`);

/** Stays here for as long as the test keeps a file of this name. */
async function hold(name) {
  while (existsSync(join(dir, name))) await sleep(10);
}

export default defineAgent({
  name: "worker",
  description: "Writes down each step that it really runs",
  async run(task) {
    const noted = (name, fn) =>
      task.step(name, (step) => {
        note(`${name} ${step.key} ${step.attempt}`);
        return fn(step);
      });

    if (task.input.text === "poison") {
      await noted("poison", () =>
        hold("hold-poison").then(() => process.kill(process.pid, "SIGKILL")),
      );
    }
    if (task.input.text === "innocent")
      return noted("innocent", () => hold("hold-innocent").then(() => "fine"));

    const first = await noted("first", () => Math.random());
    await task.artifact("early", `${first}`);
    await noted("second", () => hold("hold-step"));
    const answer = await task.ask("approve", "Go on?");
    await noted("write", async (step) => {
      const report = step.artifact("report");
      for (let index = 0; index < 200; index++) {
        await report.append(`${index},`);
        if (index === 100) await hold("hold-artifact");
      }
    });
    return `${first} ${answer.text}`;
  },
});
