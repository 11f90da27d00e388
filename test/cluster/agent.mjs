/**
 * The agent of the cluster tests. The text of a task names its script. Scripts note what they
 * really ran in a journal, and wait at gates: both are files in the folder that the test shares.
 */

import { appendFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const { NODE_NAME, STAGE, AGENT = "{}" } = process.env;

const note = (task, what) =>
  appendFileSync(join(STAGE, "journal"), `${task.id} ${NODE_NAME}:${what}\n`);

/** It ignores aborts, as careless code does. Opening `x.NAME` lets only node x through. */
async function gate(name) {
  const isOpen = (file) => existsSync(join(STAGE, file));
  while (!isOpen(name) && !isOpen(`${NODE_NAME}.${name}`)) await sleep(10);
}

function step(task, name, work = () => {}) {
  return task.step(name, (step) => {
    note(task, name);
    step.signal.addEventListener("abort", () => note(task, step.signal.reason.code));
    return work(step);
  });
}

const SCRIPTS = {
  quick: (task) => step(task, "only"),

  silent: (task) => step(task, "wait", () => gate("end")),

  /** The pause before its second try is sat out in memory, and node x freezes in it. */
  retried(task) {
    const flaky = ({ attempt }) => {
      note(task, `try${attempt}`);
      if (attempt > 1) return;
      if (NODE_NAME === "x") setTimeout(() => process.kill(process.pid, "SIGSTOP"), 440);
      throw new Error("Not yet");
    };
    return task.step("flaky", flaky, { retry: { delay: 450 } });
  },

  async relay(task) {
    await step(task, "first");
    await step(task, "second", async (step) => {
      const out = step.artifact("out");
      await out.append("one ");
      await gate("middle");
      await out.append("two ");
      await gate("end");
      await out.append(`three from ${NODE_NAME}`);
    });
    await step(task, "third");
  },

  async question(task) {
    await step(task, "before");
    const answer = await task.ask("colour", "Which colour?");
    await step(task, "after");
    await task.artifact("out", answer.text);
  },

  async turns(task) {
    for (const turn of ["first", "second"]) {
      await task.artifact(turn, `made by ${NODE_NAME}`);
      await task.ask(`after ${turn}`, `More after the ${turn}?`);
    }
  },

  /** Streams numbers as fast as the log takes them, until it is stopped. */
  flood: (task) => step(task, "flood", (step) => count(step, () => false)),

  async sibling(task) {
    let answer;
    await Promise.all([
      step(task, "flood", (step) => count(step, () => answer)),
      task.ask("stop", "Enough?").then(({ text }) => (answer = text)),
    ]);
    await task.artifact("answer", answer);
  },

  /** The wait is one that the runtime cannot see, so the task parks and must take its lease back. */
  async unseen(task) {
    const late = gate("end").then(() => step(task, "late"));
    await Promise.race([task.sleep("long", "1h"), late]);
  },
};

async function count(step, isDone) {
  const out = step.artifact("out");
  for (let n = 0; !isDone(); n++) await out.append(`${n} `);
}

export default {
  name: "scripted",
  description: "Follows the script that it is sent",
  async run(task) {
    await SCRIPTS[task.input.text](task);
    return NODE_NAME;
  },
  ...JSON.parse(AGENT),
};
