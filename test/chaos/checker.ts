/**
 * Tests the promises against what callers were told (`job.told`), what the nodes say afterwards
 * (`job.log`) and what the steps really did (the journal). It does no I/O.
 */

import { isDeepStrictEqual } from "node:util";
import { FOLLOWS_KEY } from "../../src/protocol/extensions.ts";
import { TaskReducer } from "../../src/protocol/reducer.ts";
import { bytesOf, hashOf } from "./bytes.mjs";
import { isEnd, numberOf, statusOf } from "./caller.ts";
import { several, withDescendants } from "./plan.ts";

/** Each is given a job, its journal entries and the tasks that are listed for it, and yields what is wrong. */
export const RULES = {
  /** Promise 1: whatever was said is still there. */
  *lost({ taskId, told, log }, _, listed) {
    if (taskId && listed.length === 0) yield "the task is not listed";
    if (taskId && log.length === 0) yield "the task cannot be read";
    const furthest = Math.max(0, ...told.flatMap(({ events }) => events.map(numberOf)));
    if (furthest > log.length) yield `a caller saw event ${furthest} of a log of ${log.length}`;
  },

  /** Promise 2: one history, the same for every observer. */
  *disagreed({ told, log }) {
    if (log.some((event, index) => numberOf(event) !== index + 1)) yield "the log is misnumbered";
    if (log.slice(0, -1).some(isEnd)) yield "the log goes on after a terminal state";

    for (const { after, events } of told) {
      const first = after === undefined ? numberOf(events[0]) : after + 1;
      for (const [index, event] of events.entries()) {
        const number = first + index;
        if (number > log.length) break;
        const expected = event.task ? { task: taskAt(log, number) } : log[number - 1];
        if (!isDeepStrictEqual(event, expected)) yield `a caller saw another event ${number}`;
      }
    }
  },

  /** Promise 3: accepted work ends. Every question is answered here, so no wait may be left. */
  *stuck({ taskId, log }) {
    if (!taskId) yield "the send was never accepted";
    if (log.length > 0 && !log.some(isEnd)) yield `it is still ${taskAt(log).status.state}`;
  },

  /** Promise 4: a finished step never runs again, and one that was cut short keeps its key. */
  *rerun({ stages }, journal) {
    for (const { name } of stages.flat()) {
      const runs = entriesOf(journal, name, "ran");
      const finishes = entriesOf(journal, name, "finished");
      const finishedAt = Math.min(...finishes.map(({ at }) => at));

      if (runs.some(({ at }) => at > finishedAt)) yield `${name} ran after it had finished`;
      if (distinct(finishes, "token") > 1) yield `${name} finished with two results`;
      if (distinct(runs, "key") > 1) yield `${name} ran with two idempotency keys`;
    }
  },

  /** A webhook gets the whole log, in order. A post may come again, and is then the same. */
  *undelivered({ posts, log }) {
    if (!posts || log.length === 0) return;
    const firsts = new Map();
    let reached = 0;
    for (const post of posts) {
      const number = numberOf(post);
      if (number <= reached) {
        if (!isDeepStrictEqual(post, firsts.get(number))) yield `post ${number} came again changed`;
        continue;
      }
      const follows = Object.values(post)[0].metadata[FOLLOWS_KEY] ?? number - 1;
      if (follows !== reached) return yield `post ${number} came after post ${reached}`;
      firsts.set(number, post);
      reached = number;
    }

    if (reached !== log.length) yield `${reached} of ${log.length} events were posted`;
    else if (!isDeepStrictEqual(taskAt([...firsts.values()]), taskAt(log)))
      yield "the posts add up to another task";
  },

  /** The task came to what its steps and its caller put into it. */
  *wrong(job, journal, listed) {
    yield* job.failures;
    if (listed.length > 1) yield `one send made ${listed.length} tasks`;
    if (distinct(entriesOf(journal, undefined, "began"), "revision") > 1)
      yield "two revisions ran it";

    const state = statusOf(job.log.find(isEnd) ?? {})?.state;
    if (state === "TASK_STATE_COMPLETED") yield* wrongResults(job, journal);
    else if (state === "TASK_STATE_CANCELED" && job.cancelAfter !== undefined) return;
    else if (state) yield `it ended as ${state}: ${taskAt(job.log).status.message?.parts[0].text}`;
  },
};

/** For each kind of operation, whether a completed task shows that it did its work. */
const RESULTS = {
  step: ({ run }) => run,
  upload: ({ run }) => run,
  sleep: () => true,
  flaky: ({ run, runs }, { failures }) =>
    run?.attempt === failures + 1 && distinct(runs, "attempt") === run.attempt,
  stream: ({ run, parts }, { chunks }) =>
    run && parts[0]?.text === several(chunks, (n) => `${run.token}:${n} `).join(""),
  file: ({ job, run, parts }, { size }) =>
    run && parts.length === 1 && job.files[parts[0].url] === hashOf(bytesOf(run.token, size)),
  ask: ({ job, value }, { name }) => value && value === job.answers[`${job.path}/${name}`],
  delegate({ job, value }, { name }) {
    const { log } = job.children.find(({ path }) => path === `${job.path}/${name}`);
    return log.length > 0 && value && value === partsOf(taskAt(log), "result")[0]?.text;
  },
};

function* wrongResults(job, journal) {
  const task = taskAt(job.log);
  const values = JSON.parse(partsOf(task, "result")[0]?.text ?? "{}");

  for (const operation of job.stages.flat()) {
    const { kind, name } = operation;
    const [value, runs] = [values[name], entriesOf(journal, name, "ran")];
    const run = runs.find(({ token }) => token === value);
    if (!RESULTS[kind]({ job, value, runs, run, parts: partsOf(task, name) }, operation))
      yield `the result of ${name} is not what it made`;
  }
}

/** Every broken promise, as `{ rule, detail }`. */
export function check({ jobs, journal, listed, live, deaths }) {
  const entries = groupBy(journal, ({ taskId }) => taskId);
  const copies = groupBy(listed, ({ path }) => path);
  const violations = [
    ...deaths.map((detail) => ({ rule: "wrong", detail })),
    ...live.map((id) => ({ rule: "stuck", detail: `task ${id} is still live in the store` })),
  ];

  // A child may never have been made, if its tree was cancelled. If not, its parent's result shows it.
  for (const job of withDescendants(jobs).filter((job) => job.taskId || job.how)) {
    for (const [rule, test] of Object.entries(RULES)) {
      const problems = test(job, entries.get(job.taskId) ?? [], copies.get(job.path) ?? []);
      for (const problem of new Set(problems))
        violations.push({ rule, detail: `job ${job.path}, task ${job.taskId}: ${problem}` });
    }
  }
  return violations;
}

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

function taskAt(log, number = log.length) {
  const reducer = new TaskReducer();
  for (const event of log.slice(0, number)) reducer.apply(event);
  return reducer.task();
}

const entriesOf = (journal, name, what) =>
  journal.filter((entry) => entry.name === name && entry.what === what);

const partsOf = ({ artifacts = [] }, name) =>
  artifacts.find((each) => each.name === name)?.parts ?? [];

export const distinct = (entries, field) => new Set(entries.map((entry) => entry[field])).size;
