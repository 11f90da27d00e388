/** Carries out the operations that it is sent, and writes what its steps really did to a journal. */

import { randomUUID } from "node:crypto";
import { appendFileSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const journal = openSync(process.env.JOURNAL, "a");

/** Microseconds on a clock that all processes of one machine share. */
const now = () => Number(process.hrtime.bigint() / 1000n);

/** Every run of a step makes its own token, so a result shows which run it came from. */
async function witnessed(task, name, work) {
  const note = (entry) =>
    appendFileSync(journal, `${JSON.stringify({ taskId: task.id, name, ...entry })}\n`);

  // Read before the runtime checks its lease. A process can be stopped between that check and the
  // step's first line, and no lease can prevent that.
  const at = now();
  const result = await task.step(name, async (step) => {
    const token = randomUUID().slice(0, 8);
    note({ what: "ran", at, token, key: step.key });
    await work(step, token);
    return token;
  });
  note({ what: "finished", at: now(), token: result });
  return result;
}

const OPERATIONS = {
  step: (task, { name, ms }) => witnessed(task, name, () => sleep(ms)),

  stream: (task, { name, ms, chunks }) =>
    witnessed(task, name, async (step, token) => {
      for (let n = 0; n < chunks; n++) {
        await step.artifact(name).append(`${token}:${n} `);
        if (n % 3 === 0) await sleep(ms);
      }
    }),

  ask: async (task, { name }) => (await task.ask(name, "Go on?")).text,

  sleep: (task, { name, ms }) => task.sleep(name, ms),
};

export default {
  name: "chaos",
  description: "Carries out stages in turn, and the operations of a stage together",
  async run(task) {
    const values = {};
    for (const stage of task.input.data.stages) {
      await Promise.all(
        stage.map(async (operation) => {
          values[operation.name] = await OPERATIONS[operation.kind](task, operation);
        }),
      );
    }
    return JSON.stringify(values);
  },
};
