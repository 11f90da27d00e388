import type { Bench } from "../../harness/bench.ts";
import { longhaul } from "../../harness/contenders.ts";
import { streamOf } from "../../harness/jobs.ts";
import { measure } from "../../harness/measure.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, figureCells, figureHeadings, ratio, table } from "../../report/table.ts";

const SIZES: readonly number[] = [10_000, 20_000, 40_000];

export async function linear(bench: Bench): Promise<Findings> {
  const server = await bench.start(longhaul("SQLite"));
  const figures = await measure(
    bench.brief,
    SIZES.map((chunks) => ({ server, job: streamOf(chunks) })),
  );

  const rows = figures.map((each, index) => {
    const half = figures[index - 1];
    return [
      figure(SIZES[index] as number),
      ...figureCells(each),
      half ? ratio(each.p50 / half.p50) : "",
    ];
  });
  return {
    tables: [
      table(
        "One artifact as it doubles (SQLite)",
        ["Chunks", ...figureHeadings("chunks"), "Time over the row above"],
        rows,
      ),
    ],
  };
}
