/** Counts, inside the server, how often `JSON.stringify` writes an event as its audience grows. */

import type { Bench } from "../../harness/bench.ts";
import { longhaul } from "../../harness/contenders.ts";
import { percentile } from "../../harness/measure.ts";
import { probe } from "../../harness/server.ts";
import { hearTicks } from "../../harness/ticks.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, table } from "../../report/table.ts";

const SUBSCRIBERS: number = 1000;
const TICKS: number = 100;
/** A tick as its event or its task holds it. */
const MARKER: string = '"parts":[{"data":{"index":';

export async function subscribers(bench: Bench): Promise<Findings> {
  const rows: string[][] = [];
  const most = bench.scaled(SUBSCRIBERS);
  let perEvent = Number.NaN;

  for (const count of [1, most]) {
    const server = await bench.start(longhaul("SQLite", "ticker.ts"));
    await probe(server, "countSerialisations", MARKER);
    await probe(server, "watchLoop");
    const heard = await hearTicks(Array(count).fill(server), TICKS);
    const stall = await probe(server, "longestStall");
    perEvent = (await probe(server, "serialisations")) / TICKS;

    const delays = heard.flat().map(({ delay }) => delay);
    const times = [50, 99].map((percent) => percentile(delays, percent));
    rows.push([count, perEvent, ...times, stall].map(figure));
  }

  const work = `${figure(most)} subscribers to one task`;
  const headings = ["Serialisations of each event", "Delay, p50 ms", "p99 ms", "Stall ms"];
  return {
    tables: [table(work, ["Subscribers", ...headings], rows)],
    verdicts: [
      {
        work,
        target: "each event serialised once",
        measured: `${figure(perEvent)} for each event`,
        isMet: perEvent === 1,
      },
    ],
  };
}
