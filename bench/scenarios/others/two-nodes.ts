/**
 * A task ticks on one node, with a subscriber there and on another. A commit cannot be seen from
 * outside, but it falls between the append and the first subscriber's hearing of it. So the time
 * from a commit to the other node's subscriber lies between the last two rows.
 */

import type { Bench } from "../../harness/bench.ts";
import { longhaul } from "../../harness/contenders.ts";
import { percentile } from "../../harness/measure.ts";
import { type Heard, hearTicks } from "../../harness/ticks.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, table } from "../../report/table.ts";
import { TICK_MS } from "../../servers/work.ts";

export async function twoNodes(bench: Bench): Promise<Findings> {
  const ticker = longhaul("PostgreSQL", "ticker.ts");
  const [first, second] = [await bench.start(ticker), await bench.start(ticker)];
  const listenFor = (seconds: number): Promise<Heard[][]> =>
    hearTicks([first, second], Math.ceil((seconds * 1000) / TICK_MS));

  await listenFor(bench.brief.warmUp);
  const heard = await listenFor(bench.full.rounds * bench.brief.seconds);

  // Either node may claim a task that has been answered.
  if (heard[0]?.[0]?.tick.pid !== first.process.pid) heard.reverse();
  const [near, far] = heard.map((each) => each.map(({ delay }) => delay)) as [number[], number[]];
  const rows = Object.entries({
    "append, subscriber on the same node": near,
    "append, subscriber on the other node": far,
    "commit as seen on the same node, subscriber on the other": far.map(
      (delay, index) => delay - (near[index] as number),
    ),
  }).map(([name, delays]) => [name, ...[50, 99].map((rank) => figure(percentile(delays, rank)))]);

  const title = `${near.length} chunks across two nodes, PostgreSQL ${(await bench.postgres()).version}`;
  return { tables: [table(title, ["From, to", "p50 ms", "p99 ms"], rows)] };
}
