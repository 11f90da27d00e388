/** What it costs to put the gateway in front of an agent on the official SDK. */

import type { Bench } from "../../harness/bench.ts";
import { gateway, officialSdk } from "../../harness/contenders.ts";
import { shortTask, streamOf } from "../../harness/jobs.ts";
import { type Figures, measure } from "../../harness/measure.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, table } from "../../report/table.ts";

export async function addedLatency(bench: Bench): Promise<Findings> {
  const direct = await bench.start(officialSdk("memory"));
  const through = await bench.start(gateway(direct.url));

  const rows: string[][] = [];
  for (const [work, job, clients] of [
    ["A short task, 1 client", shortTask, 1],
    ["A short task, 16 clients", shortTask, 16],
    ["A stream of 200 chunks, 1 client", streamOf(200), 1],
  ] as const) {
    const loads = [direct, through].map((server) => ({ server, job, clients }));
    const [without, withIt] = (await measure(bench.brief, loads)) as [Figures, Figures];
    rows.push([
      work,
      ...[without.p50, withIt.p50, withIt.p50 - without.p50, withIt.p99].map(figure),
    ]);
  }

  const headings = ["Work", "Direct, p50 ms", "Gateway, p50 ms", "Added ms", "Gateway, p99 ms"];
  return {
    tables: [table("The gateway (SQLite) in front of the official SDK (memory)", headings, rows)],
  };
}
