/**
 * A task ticks on one node, with a subscriber there and on another. A commit cannot be seen from
 * outside, but it falls between the append and the first subscriber's hearing of it. So the time
 * from a commit to the other node's subscriber lies between the last two rows.
 */

import assert from "node:assert/strict";
import { Pool } from "undici";
import type { Bench } from "../harness/bench.ts";
import { longhaul } from "../harness/contenders.ts";
import { percentile } from "../harness/measure.ts";
import { figure, table } from "../harness/report.ts";
import { call, partsOf, sending } from "../harness/rpc.ts";
import { type Arrival, subscribe } from "../harness/subscriber.ts";
import type { Tick } from "../servers/ticker.ts";
import { TICK_MS } from "../servers/work.ts";

interface Node {
  pid: number;
  pool: Pool;
}

/** Milliseconds from a tick's append to each subscriber. */
interface Delay {
  near: number;
  far: number;
}

export default async function twoNodes(bench: Bench): Promise<string> {
  const start = async (): Promise<Node> => {
    const { pid, url } = await bench.start(longhaul("PostgreSQL", "ticker.ts"));
    return { pid, pool: new Pool(url) };
  };
  const nodes: [Node, Node] = [await start(), await start()];
  const count = Math.ceil((bench.seconds * 1000) / TICK_MS);

  await round(nodes, 2 * count);
  const delays = await round(nodes, bench.rounds * count);

  const row = (name: string, pick: (delay: Delay) => number): string[] => [
    name,
    ...[50, 99].map((percent) => figure(percentile(delays.map(pick), percent))),
  ];
  return table(
    `${delays.length} chunks across two nodes, on PostgreSQL ${(await bench.postgres()).version}`,
    ["From, to", "p50 ms", "p99 ms"],
    [
      row("append, subscriber on the same node", ({ near }) => near),
      row("append, subscriber on the other node", ({ far }) => far),
      row(
        "commit as seen on the same node, subscriber on the other",
        ({ near, far }) => far - near,
      ),
    ],
  );
}

async function round([first, second]: [Node, Node], count: number): Promise<Delay[]> {
  const { task } = await call(first.pool, "SendMessage", sending("wait"));
  assert.equal(task?.status.state, "TASK_STATE_INPUT_REQUIRED");

  const onFirst = await subscribe(first.pool, task.id);
  const onSecond = await subscribe(second.pool, task.id);
  const [here, there] = await Promise.all([
    onFirst.arrivals.then(ticksOf),
    onSecond.arrivals.then(ticksOf),
    call(first.pool, "SendMessage", sending(`${count}`, task.id)),
  ]);

  const ticks = here.map(({ tick }) => tick);
  assert.deepEqual(
    ticks.map(({ index }) => index),
    [...Array(count).keys()],
  );
  assert.deepEqual(
    there.map(({ tick }) => tick),
    ticks,
  );

  // Either node may claim a task that has been answered.
  const [near, far] = ticks[0]?.pid === first.pid ? [here, there] : [there, here];
  return near.map(({ delay }, index) => ({ near: delay, far: far[index]?.delay as number }));
}

function ticksOf(arrivals: Arrival[]): { tick: Tick; delay: number }[] {
  return arrivals.flatMap(({ event, at }) => {
    const tick = partsOf(event)[0]?.data as Tick | undefined;
    return tick ? [{ tick, delay: at - tick.at }] : [];
  });
}
