/** A task takes its steps and then asks questions. It is parked at each, so each answer is one replay. */

import assert from "node:assert/strict";
import type { Bench } from "../../harness/bench.ts";
import { send, sending } from "../../harness/calls.ts";
import { longhaul } from "../../harness/contenders.ts";
import { artifactsOf, type Job, textOf } from "../../harness/jobs.ts";
import { type Load, runRound } from "../../harness/load.ts";
import { type Figures, measure } from "../../harness/measure.ts";
import type { Server } from "../../harness/server.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, ratio, table } from "../../report/table.ts";

const SIZES: readonly number[] = [2500, 5000, 10_000];
/** In a step's cost, from the least size to the greatest. If it were quadratic, that would be 4. */
const MOST_GROWTH: number = 1.5;

export async function replay(bench: Bench): Promise<Findings> {
  const server = await bench.start(longhaul("SQLite"));
  const sizes = SIZES.map((size) => bench.scaled(size));
  const pace = { rounds: 2 * bench.full.rounds, seconds: 0, warmUp: 0 };
  const loads = await Promise.all(sizes.map((steps) => interview(server, steps, pace.rounds + 2)));

  const figures = await measure(pace, loads);
  // The last answers, whose results show that every step's was replayed.
  for (const load of loads) await runRound(load, 0);

  const costs = figures.map(({ p50 }, index) => (1000 * p50) / (sizes[index] as number));
  const rows = sizes.map((steps, index) => {
    const { p50, p99, stall } = figures[index] as Figures;
    return [steps, p50, p99, stall, costs[index] as number].map(figure);
  });
  const growth = (costs.at(-1) as number) / (costs[0] as number);
  return {
    tables: [
      table(
        "One replay, from an answer to the next question",
        ["Steps", "p50 ms", "p99 ms", "Stall ms", "µs a step"],
        rows,
      ),
    ],
    verdicts: [
      {
        work: `A task of ${figure(sizes.at(-1) as number)} steps`,
        target: `linear: a step replays within ${ratio(MOST_GROWTH)} of its time at a quarter of the size`,
        measured: ratio(growth),
        isMet: growth <= MOST_GROWTH,
      },
    ],
  };
}

async function interview(server: Server, steps: number, questions: number): Promise<Load> {
  const order = sending({ kind: "interview", steps, questions });
  const { id: taskId } = await send(server, order, "TASK_STATE_INPUT_REQUIRED");
  const answers: string[] = [];

  const job: Job = {
    request: (seed) => ({ method: "SendMessage", params: sending(seed, { taskId }) }),
    check(seed, results) {
      if (answers.push(seed) < questions) {
        const prompt = results[0]?.task?.status.message?.parts ?? [];
        assert.equal(textOf(prompt), `Question ${answers.length}?`);
      } else {
        const sum = (steps * (steps - 1)) / 2;
        assert.deepEqual(artifactsOf(results)[0]?.[0]?.data, { answers, sum });
      }
    },
  };
  return { server, job, isWatched: true };
}
