/** The text of a task names its script. Steps note in a journal that they really ran. */

import { appendFileSync } from "node:fs";

const { JOURNAL, HANG } = process.env;

function step(task, name, work = () => {}) {
  return task.step(name, (step) => {
    appendFileSync(JOURNAL, `${task.id} ${name}\n`);
    return work(step);
  });
}

const SCRIPTS = {
  quick: () => "done",

  async question(task) {
    await step(task, "before");
    return (await task.ask("colour", "Which colour?")).text;
  },

  async credential(task) {
    const { credential } = await task.authorize("crm", "Sign in");
    await task.ask("go", "Go on?");
    return [...credential.reveal()].reverse().join("");
  },

  async midStep(task) {
    await step(task, "first");
    await step(task, "second", async (step) => {
      const out = step.artifact("out");
      await out.append("one ");
      if (HANG) await new Promise(() => {});
      await out.append("two");
    });
  },

  /** Writes as fast as the log takes it, for as long as the first server lives. */
  flood: (task) =>
    step(task, "flood", async (step) => {
      const out = step.artifact("out");
      for (let n = 0; HANG && n < 2_000_000; n++) await out.append(`${n} `);
    }),
};

export default {
  name: "scripted",
  description: "Follows the script that it is sent",
  run: (task) => SCRIPTS[task.input.text](task),
};
