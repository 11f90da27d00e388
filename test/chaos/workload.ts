/** What callers do. A job is one task as its callers know it: what they asked and were told. */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { QUESTION_KEY, questionOf } from "../../src/protocol/extensions.ts";
import { Caller, isEnd, NOT_CANCELABLE, numberOf, statusOf, UNSUPPORTED } from "./caller.ts";
import { randomOf } from "./random.ts";

const several = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const step = (random, longest = 60) => ({ kind: "step", ms: random.between(0, longest) });
const stream = (random) => ({
  kind: "stream",
  ms: random.between(0, 40),
  chunks: random.between(1, 40),
});
const ask = () => ({ kind: "ask" });

/** Each gives the stages of a task. See agent.mjs. */
const SHAPES = {
  short: () => [],
  steps: (random) =>
    several(random.between(1, 5), () => several(random.between(1, 2), () => step(random))),
  slow: (random) => several(5, () => [step(random, 1000)]),
  streamed: (random) => [[stream(random)], [step(random)]],
  questions: (random) => [[step(random)], [ask()], [ask(), stream(random)]],
  // Some are sat out in memory, and some park the task.
  sleeping: (random) => [
    [step(random)],
    [{ kind: "sleep", ms: random.between(50, 2000) }],
    [step(random)],
  ],
};

export function planJob(seed, number) {
  const random = randomOf(seed, "job", number);
  const stages = SHAPES[random.pick(Object.keys(SHAPES))](random);
  for (const [index, operation] of stages.flat().entries()) operation.name = operation.kind + index;

  return {
    number,
    stages,
    firstNode: random.between(0, 2),
    how: random.pick(["blocking", "immediate", "streaming"]),
    copies: random.chance(0.2) ? random.between(2, 3) : 1,
    observers: random.chance(0.3) ? random.between(2, 3) : 0,
    cancelAfter: random.chance(0.12) ? random.between(0, 400) : undefined,

    /** Set as the job goes. */
    taskId: undefined,
    told: [],
    log: [],
    answers: {},
    failures: [],
  };
}

const messageOf = (parts, fields) => ({
  messageId: randomUUID(),
  role: "ROLE_USER",
  parts,
  ...fields,
});

/** Plays every caller of one job until its task has ended, or until `signal`. Never rejects. */
export async function runJob(job, urls, signal) {
  const roles = [];
  const play = (role, offset = roles.length) => {
    const caller = new Caller(urls, job.firstNode + offset, job.told, signal);
    roles.push(
      role(caller).catch((error) => signal.aborted || job.failures.push(`${error.message}`)),
    );
  };

  const onEvent = (event) => {
    if (job.taskId === undefined) {
      job.taskId = event.task.id;
      // The first replays the log from its start, and the others begin with a snapshot.
      several(job.observers, (index) =>
        play((caller) => caller.follow(job.taskId, index ? undefined : 0)),
      );
      if (job.cancelAfter !== undefined) play((caller) => cancel(job, caller));
    }

    const name = questionOf(statusOf(event)?.message)?.name;
    if (!name || job.answers[name]) return;
    job.answers[name] = randomUUID();
    const fields = { taskId: job.taskId, metadata: { [QUESTION_KEY]: name } };
    const answer = messageOf([{ text: job.answers[name] }], fields);
    several(job.copies, () => play((caller) => reply(job, caller, answer)));
  };

  const message = messageOf([{ data: { job: job.number, stages: job.stages } }]);
  several(job.copies, () => play((caller) => send(job, caller, message, onEvent)));
  // Roles are added while this waits.
  for (const role of roles) await role;
}

async function send({ how }, caller, message, onEvent) {
  const method = how === "streaming" ? "SendStreamingMessage" : "SendMessage";
  const configuration = { returnImmediately: how === "immediate" };
  const events = await caller.call(method, { message, configuration }, onEvent);

  const last = events.at(-1);
  if (!isEnd(last)) await caller.follow(events[0].task.id, numberOf(last), onEvent);
}

async function reply(job, caller, message) {
  await caller
    .call("SendMessage", { message, configuration: { returnImmediately: true } })
    .catch((error) => {
      // Only a cancel may get to the question first.
      if (error.code !== UNSUPPORTED || job.cancelAfter === undefined) throw error;
    });
}

async function cancel(job, caller) {
  await sleep(job.cancelAfter);
  await caller.call("CancelTask", { id: job.taskId }).catch((error) => {
    if (error.code !== NOT_CANCELABLE) throw error;
  });
}
