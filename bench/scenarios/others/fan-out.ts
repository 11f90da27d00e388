/**
 * One parent delegates to many children at once. They run in another process, on another store.
 * A parent is parked only when its children fall silent, so quick ones should cause no replay.
 */

import type { Bench } from "../../harness/bench.ts";
import { longhaul } from "../../harness/contenders.ts";
import { gather } from "../../harness/gathering.ts";
import { percentile, takeTurns } from "../../harness/measure.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, range, ratio, table } from "../../report/table.ts";

const SIZES: readonly number[] = [500, 1000, 2000];

export async function fanOut(bench: Bench): Promise<Findings> {
  const nursery = await bench.start(longhaul("SQLite"));
  const parent = await bench.start(longhaul("SQLite", "fan-out.ts"));
  const sizes = SIZES.map((size) => bench.scaled(size));

  const runs = await takeTurns(bench.brief, sizes, async (children) => {
    const start = performance.now();
    const replays = await gather(parent, nursery, children);
    return { ms: performance.now() - start, replays };
  });

  let half: number | undefined;
  const rows = runs.map((seen, index) => {
    const size = sizes[index] as number;
    const times = seen.map(({ ms }) => ms);
    const median = percentile(times, 50);
    const growth = half ? ratio(median / half) : "";
    half = median;
    const replays = range(seen.map(({ replays }) => replays));
    return [figure(size), figure(median), range(times), figure(median / size), replays, growth];
  });

  const title = "A fan-out as it doubles (SQLite, children in a second process)";
  const headings = ["p50 ms", "Range", "ms a child", "Parent's replays", "Time over the row above"];
  return { tables: [table(title, ["Children", ...headings], rows)] };
}
