/**
 * Tests the promises against what callers were told (`job.told`), what the nodes say afterwards
 * (`job.log`) and what the steps really did (the journal). It does no I/O.
 */

import { isDeepStrictEqual } from "node:util";
import { TaskReducer } from "../../src/protocol/reducer.ts";
import { isEnd, numberOf, statusOf } from "./caller.ts";

/** Each is given a job and its journal entries, and yields what is wrong. */
export const RULES = {
  /** Promise 1: whatever was said is still there. */
  *lost({ taskId, told, log }) {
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

  /** The task came to what its steps and its caller put into it. */
  *wrong(job, journal) {
    yield* job.failures;
    const state = statusOf(job.log.find(isEnd) ?? {})?.state;
    if (state === "TASK_STATE_COMPLETED") yield* wrongResults(job, journal);
    else if (state === "TASK_STATE_CANCELED" && job.cancelAfter !== undefined) return;
    else if (state) yield `it ended as ${state}: ${taskAt(job.log).status.message?.parts[0].text}`;
  },
};

function* wrongResults({ stages, answers, log }, journal) {
  const { artifacts = [] } = taskAt(log);
  const textOf = (name) => artifacts.find((each) => each.name === name)?.parts[0].text;
  const values = JSON.parse(textOf("result") ?? "{}");

  for (const { kind, name, chunks } of stages.flat()) {
    const value = values[name];
    if (kind === "ask" && (!value || value !== answers[name])) yield `${name} got another answer`;

    const isStep = kind === "step" || kind === "stream";
    if (isStep && !entriesOf(journal, name, "ran").some(({ token }) => token === value)) {
      yield `the result of ${name} comes from no run of it`;
    }

    if (kind !== "stream") continue;
    const whole = Array.from({ length: chunks }, (_, n) => `${value}:${n} `).join("");
    if (textOf(name) !== whole) yield `the artifact ${name} is not what its step wrote`;
  }
}

/** Every broken promise, as `{ rule, detail }`. */
export function check({ jobs, journal, taskCount, deaths }) {
  const entries = groupBy(journal, ({ taskId }) => taskId);
  const violations = deaths.map((detail) => ({ rule: "wrong", detail }));

  if (taskCount !== jobs.length) {
    const detail = `${jobs.length} distinct sends left ${taskCount} tasks`;
    violations.push({ rule: taskCount < jobs.length ? "lost" : "wrong", detail });
  }
  for (const job of jobs) {
    for (const [rule, test] of Object.entries(RULES)) {
      for (const problem of new Set(test(job, entries.get(job.taskId) ?? []))) {
        violations.push({ rule, detail: `job ${job.number}, task ${job.taskId}: ${problem}` });
      }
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

const distinct = (entries, field) => new Set(entries.map((entry) => entry[field])).size;
