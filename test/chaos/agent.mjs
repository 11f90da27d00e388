/** Carries out the operations that it is sent, and writes what its steps really did to a journal. */

import { randomUUID } from "node:crypto";
import { writeSync } from "node:fs";
import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { bytesOf } from "./bytes.mjs";

/** A pipe, so that it outlives a kill and needs no disk. */
const JOURNAL = 3;
const RELEASE = Number(process.env.RELEASE);

/** Microseconds on a clock that all processes of one machine share, and that never jumps. */
const now = () => Number(process.hrtime.bigint() / 1000n);

const note = (task, entry) =>
  writeSync(JOURNAL, `${JSON.stringify({ taskId: task.id, release: RELEASE, ...entry })}\n`);

/** Every run of a step makes its own token, so a result shows which run it came from. */
async function witnessed(task, name, work, options) {
  // Read before the runtime checks its lease. A process can be stopped between that check and the
  // step's first line, and no lease can prevent that.
  const at = now();
  const body = async (step) => {
    const token = randomUUID().slice(0, 8);
    note(task, { what: "ran", name, at, token, key: step.key, attempt: step.attempt });
    try {
      await work(step, token);
      return token;
    } finally {
      note(task, { what: "left", token });
    }
  };
  const result = await task.step(name, body, options);
  note(task, { what: "finished", name, at: now(), token: result });
  return result;
}

const OPERATIONS = {
  step: (task, { name, ms }) => witnessed(task, name, () => sleep(ms)),

  flaky(task, { name, ms, failures }) {
    const work = async ({ attempt }) => {
      await sleep(ms);
      if (attempt <= failures) throw new Error("A planned failure");
    };
    return witnessed(task, name, work, { retry: { attempts: failures + 1, delay: 2 * ms } });
  },

  stream: (task, { name, ms, chunks }) =>
    witnessed(task, name, async (step, token) => {
      for (let n = 0; n < chunks; n++) {
        await step.artifact(name).append(`${token}:${n} `);
        if (n % 3 === 0) await sleep(ms);
      }
    }),

  file: (task, { name, ms, size }) =>
    witnessed(task, name, (step, token) =>
      step.artifact(name).append(Readable.from(haltingly(bytesOf(token, size), ms))),
    ),

  upload: (task, { name, size }) =>
    witnessed(task, name, async () => {
      const bytes = await task.input.files[0].readBytes();
      if (!bytesOf(task.input.data.path, size).equals(bytes)) throw new Error("Other bytes");
    }),

  ask: async (task, { name }) => (await task.ask(name, `${task.input.data.path}/${name}`)).text,

  sleep: (task, { name, ms }) => task.sleep(name, ms),

  async delegate(task, { name, stages, letDown }) {
    const { text } = await task.delegate(name, {
      to: letDown ? ["unreliable", "chaos"] : "chaos",
      message: { data: { path: `${task.input.data.path}/${name}`, stages, letDown } },
      policy: { connectTries: 100, retryDelay: 100, escalate: false },
    });
    // The child's result comes after its other artifacts.
    return text.split("\n").at(-1);
  },
};

async function* haltingly(bytes, ms) {
  const most = Math.ceil(bytes.length * 0.9);
  yield bytes.subarray(0, most);
  await sleep(ms);
  yield bytes.subarray(most);
}

/** Each release has a step of its own in place of the last one's, and reorders the others. */
export const chaos = (revision) => ({
  name: "chaos",
  description: "Carries out stages in turn, and the operations of a stage together",
  revision: `${revision}`,
  async run(task) {
    note(task, { what: "began", revision });
    if (RELEASE > 0) await task.step(`release ${RELEASE}`, () => RELEASE);

    const values = {};
    for (const stage of task.input.data.stages) {
      await Promise.all(
        (RELEASE % 2 ? stage.toReversed() : stage).map(async (operation) => {
          values[operation.name] = await OPERATIONS[operation.kind](task, operation);
        }),
      );
    }
    return JSON.stringify(values);
  },
});

export const unreliable = {
  name: "unreliable",
  description: "Rejects or fails every task, so that its parent has to turn to another agent",
  run: (task) => task[task.input.data.letDown]("As planned"),
};
