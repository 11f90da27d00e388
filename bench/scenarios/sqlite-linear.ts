import type { Bench } from "../harness/bench.ts";
import { longhaul } from "../harness/contenders.ts";
import { streamOf } from "../harness/jobs.ts";
import { measure } from "../harness/measure.ts";
import { figure, figureCells, figureHeadings, ratio, table } from "../harness/report.ts";

const SIZES: readonly number[] = [10_000, 20_000, 40_000];

export default async function linear(bench: Bench): Promise<string> {
  const { url } = await bench.start(longhaul("SQLite"));
  const figures = await measure(
    bench,
    SIZES.map((chunks) => ({ url, job: streamOf(chunks), clients: 1 })),
  );

  const rows = figures.map((each, index) => {
    const half = figures[index - 1];
    return [
      figure(SIZES[index] as number),
      ...figureCells(each),
      half ? ratio(each.p50 / half.p50) : "",
    ];
  });
  return table(
    "One artifact as it doubles (Longhaul, SQLite)",
    ["Chunks", ...figureHeadings("chunks"), "Time over the row above"],
    rows,
  );
}
