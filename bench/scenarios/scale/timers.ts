/** Parked tasks whose timers all fall due in one millisecond, while callers go on calling. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { TaskState } from "longhaul";
import type { Bench } from "../../harness/bench.ts";
import { begin, countTasks, send, sending } from "../../harness/calls.ts";
import { cloneTasks, moveTimers } from "../../harness/clones.ts";
import { longhaul } from "../../harness/contenders.ts";
import { shortTask } from "../../harness/jobs.ts";
import { runRound } from "../../harness/load.ts";
import { percentile, timeOf } from "../../harness/measure.ts";
import { probe, type Server, stop } from "../../harness/server.ts";
import { until } from "../../harness/until.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, ratio, table } from "../../report/table.ts";
import { getAny } from "./store-jobs.ts";

const TIMERS: number = 100_000;
/** For the timers to be moved and the server to start. */
const NOTICE_MS: number = 3000;
const PAUSE_MS: number = 50;
/** In peak memory, for ten times the timers. */
const MOST_GROWTH: number = 1.5;
const SLOWEST_REPLY_MS: number = 1000;

interface Drain {
  timers: number;
  seconds: number;
  peak: number;
  stall: number;
  /** Milliseconds, for each kind of request made meanwhile. */
  read: number[];
  accepted: number[];
  completed: number[];
}

export async function timers(bench: Bench): Promise<Findings> {
  const few = await drain(bench, bench.scaled(TIMERS / 10));
  const many = await drain(bench, bench.scaled(TIMERS));

  const work = `${figure(many.timers)} timers due together`;
  const growth = many.peak / few.peak;
  const slowest = Math.max(...many.read, ...many.accepted);
  const meanwhile = Object.entries({
    GetTask: many.read,
    "A send, until it is accepted": many.accepted,
    "A send, until its short task has ended": many.completed,
  });
  return {
    tables: [
      table(
        work,
        ["Timers", "Drained in s", "timers/s", "Peak resident MB", "Stall ms"],
        [few, many].map(({ timers, seconds, peak, stall }) =>
          [timers, seconds, timers / seconds, peak, stall].map(figure),
        ),
      ),
      table(
        `Requests while ${figure(many.timers)} timers drain`,
        ["Request", "Made", "p50 ms", "p99 ms", "Longest ms"],
        meanwhile.map(([name, times]) => [
          name,
          ...[times.length, ...[50, 99, 100].map((rank) => percentile(times, rank))].map(figure),
        ]),
      ),
    ],
    verdicts: [
      {
        work,
        target: `bounded memory: within ${ratio(MOST_GROWTH)} of the peak for a tenth as many`,
        measured: `${ratio(growth)}; ${figure(many.peak)} MB`,
        isMet: growth <= MOST_GROWTH,
      },
      {
        work: "Requests meanwhile",
        target: `every read answered and send accepted within ${figure(SLOWEST_REPLY_MS)} ms`,
        measured: `${figure(slowest)} ms at worst`,
        isMet: slowest <= SLOWEST_REPLY_MS,
      },
    ],
  };
}

async function drain(bench: Bench, timers: number): Promise<Drain> {
  const seed = randomUUID();
  const first = await bench.start(longhaul("SQLite"));
  const sleeper = await begin(first, sending({ kind: "sleep", seed }));
  const bystander = await send(first, sending({ kind: "short", seed }));
  await stop(first.process, "SIGTERM");

  const ids = cloneTasks(first.store, timers - 1, () => sleeper);
  const dueAt = Date.now() + NOTICE_MS;
  moveTimers(first.store, sleeper, dueAt);
  const server = await bench.start(longhaul("SQLite"), first.store);
  await sleep(dueAt - Date.now());

  await probe(server, "watchLoop");
  let isDraining = true;
  const keepAsking = async (ask: () => Promise<unknown>): Promise<number[]> => {
    const times: number[] = [];
    for (; isDraining; await sleep(PAUSE_MS)) times.push(await timeOf(ask));
    return times;
  };
  const drained = until("the timers are drained", () => isIdle(server));
  const [ms, read, accepted, completed] = await Promise.all([
    timeOf(() => drained.finally(() => (isDraining = false))),
    keepAsking(() => runRound({ server, job: getAny({ ended: [bystander.id], seed }) }, 0)),
    keepAsking(() => begin(server, sending({ kind: "short", seed }))),
    keepAsking(() => runRound({ server, job: shortTask }, 0)),
  ]);
  const stall = await probe(server, "longestStall");
  const peak = await probe(server, "peakResident");

  await until("every task has started", () => isIdle(server, "TASK_STATE_SUBMITTED"));
  await until("every task has ended", () => isIdle(server));
  const tasks = timers + 1 + accepted.length + completed.length;
  assert.equal(await countTasks(server, "TASK_STATE_COMPLETED"), tasks);
  await runRound({ server, job: getAny({ ended: ids, seed }) }, bench.glance.seconds);
  await stop(server.process, "SIGKILL");
  return { timers, seconds: ms / 1000, peak, stall, read, accepted, completed };
}

async function isIdle(server: Server, state: TaskState = "TASK_STATE_WORKING"): Promise<boolean> {
  return (await countTasks(server, state)) === 0;
}
