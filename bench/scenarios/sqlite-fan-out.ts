/**
 * One parent delegates to many children at once. They run in another process, on another store.
 * A parent is parked only when its children fall silent, so quick ones should cause no replay.
 */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { Pool } from "undici";
import type { Bench } from "../harness/bench.ts";
import { longhaul } from "../harness/contenders.ts";
import { percentile } from "../harness/measure.ts";
import { figure, ratio, table } from "../harness/report.ts";
import { call, sending } from "../harness/rpc.ts";
import type { FanOut, Gathered } from "../servers/fan-out.ts";
import { shortResult } from "../servers/work.ts";

const SIZES: readonly number[] = [250, 500, 1000, 2000];
const WARM_UP: number = 500;

interface Run {
  children: number;
  ms: number;
  replays: number;
}

export default async function fanOut(bench: Bench): Promise<string> {
  const { url: to } = await bench.start(longhaul("SQLite"));
  const parent = new Pool((await bench.start(longhaul("SQLite", "fan-out.ts"))).url);

  await run(parent, to, WARM_UP);
  const runs: Run[] = [];
  for (let round = 0; round < bench.rounds; round++) {
    for (const size of round % 2 ? SIZES.toReversed() : SIZES) {
      runs.push(await run(parent, to, size));
    }
  }

  const seen = (size: number, field: keyof Run): number[] =>
    runs.filter(({ children }) => children === size).map((each) => each[field]);
  const median = (size: number): number => percentile(seen(size, "ms"), 50);
  const range = (values: number[]): string =>
    `${figure(Math.min(...values))}–${figure(Math.max(...values))}`;

  return table(
    "A fan-out as it doubles (Longhaul, SQLite, children in a second process)",
    ["Children", "p50 ms", "Range", "ms a child", "Parent's replays", "Time over the row above"],
    SIZES.map((size, index) => {
      const half = SIZES[index - 1];
      return [
        figure(size),
        figure(median(size)),
        range(seen(size, "ms")),
        figure(median(size) / size),
        range(seen(size, "replays")),
        half ? ratio(median(size) / median(half)) : "",
      ];
    }),
  );
}

async function run(parent: Pool, to: string, children: number): Promise<Run> {
  const seeds = Array.from({ length: children }, () => randomUUID());
  const message = sending(JSON.stringify({ to, seeds } satisfies FanOut));

  const start = performance.now();
  const { task } = await call(parent, "SendMessage", message);
  const ms = performance.now() - start;

  assert.equal(task?.status.state, "TASK_STATE_COMPLETED", JSON.stringify(task?.status));
  const gathered = task.artifacts?.[0]?.parts[0]?.data as Gathered;
  assert.deepEqual(gathered.results, seeds.map(shortResult));
  return { children, ms, replays: gathered.replays };
}
