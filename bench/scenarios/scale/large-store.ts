/** The same operations on a store of a million tasks and on a small one, taking turns. */

import { createReadStream } from "node:fs";
import { finished } from "node:stream/promises";
import type { Bench } from "../../harness/bench.ts";
import { longhaul } from "../../harness/contenders.ts";
import type { Job } from "../../harness/jobs.ts";
import { type Load, runRound } from "../../harness/load.ts";
import { measure, percentile, takeTurns } from "../../harness/measure.ts";
import { probe, type Server, stop } from "../../harness/server.ts";
import { type Stock, stockStore } from "../../harness/stock.ts";
import { dashboardApi } from "../../interfaces/http.ts";
import type { Findings, Verdict } from "../../report/findings.ts";
import { figure, ratio, table } from "../../report/table.ts";
import { answerAny, dashboardReads, getAny, reads } from "./store-jobs.ts";

const SMALL: number = 2000;
const LARGE: number = 1_000_000;
const PARKED_SHARE: number = 0.1;
const MOST_RESIDENT_MB: number = 200;
const MOST_SLOWDOWN: number = 2;

interface Served {
  stock: Stock;
  server: Server;
}

interface Row {
  name: string;
  /** Median milliseconds. */
  small: number;
  large: number;
  /** On the large store. */
  tail: number[];
}

export async function largeStore(bench: Bench): Promise<Findings> {
  const size = bench.scaled(LARGE);
  const stocks: Stock[] = [];
  for (const tasks of [SMALL, size]) {
    stocks.push(await stockStore(bench, tasks, Math.ceil(tasks * PARKED_SHARE)));
  }
  const startUp = await startUpRow(bench, stocks);

  const served: Served[] = [];
  for (const stock of stocks) {
    served.push({ stock, server: await bench.start(longhaul("SQLite"), stock.store) });
  }
  const compare = (
    jobsOf: (each: Served) => Record<string, Job> | Promise<Record<string, Job>>,
    options?: Partial<Load>,
  ): Promise<Row[]> => rowsOf(bench, served, jobsOf, options);

  for (const { store } of stocks) await readThrough(store);
  const asked = await compare(({ server, stock }) => reads(server, stock));
  const shown = await compare(({ server, stock }) => dashboardReads(server, stock), {
    dial: dashboardApi,
  });
  // Last, because it changes what the others count.
  const claimed = await compare(({ stock }) => ({ "Answer, claim and finish": answerAny(stock) }), {
    most: Math.floor((SMALL * PARKED_SHARE) / (bench.brief.rounds + 1)),
  });
  const resident = await probe((served[1] as Served).server, "peakResident");

  const work = `${figure(size)} tasks stored, ${figure(size * PARKED_SHARE)} of them parked`;
  const [get, ...lists] = asked as [Row, ...Row[]];
  const headings = [`p50 ms, ${figure(SMALL)} tasks`, `p50 ms, ${figure(size)}`, "Slower by"];
  return {
    tables: [
      table(
        work,
        ["", ...headings, "p99 ms", "Stall ms"],
        [startUp, ...asked, ...claimed, ...shown].map(({ name, small, large, tail }) => [
          name,
          ...[small, large].map(figure),
          ratio(large / small),
          ...tail.map(figure),
        ]),
      ),
    ],
    verdicts: [
      {
        work,
        target: `under ${MOST_RESIDENT_MB} MB resident`,
        measured: `${figure(resident)} MB at the peak`,
        isMet: resident < MOST_RESIDENT_MB,
      },
      slowdown("start-up", [startUp]),
      slowdown("get", [get]),
      slowdown("each list filter", lists),
      slowdown("claiming work", claimed),
    ],
  };
}

/** The small file is in the system's cache. Without this the large one may not be, and the disk is measured. */
async function readThrough(store: string): Promise<void> {
  const file = createReadStream(store.slice("sqlite:".length), { highWaterMark: 1 << 22 });
  await finished(file.resume());
}

async function startUpRow(bench: Bench, stocks: Stock[]): Promise<Row> {
  const times = await takeTurns(bench.brief, stocks, async (stock) => {
    const start = performance.now();
    const server = await bench.start(longhaul("SQLite"), stock.store);
    await runRound({ server, job: getAny(stock) }, 0);
    const ms = performance.now() - start;
    await stop(server.process, "SIGTERM");
    return ms;
  });
  const [small, large] = times.map((each) => percentile(each, 50)) as [number, number];
  return { name: "Start-up, to the first reply", small, large, tail: [] };
}

async function rowsOf(
  { brief }: Bench,
  served: Served[],
  jobsOf: (each: Served) => Record<string, Job> | Promise<Record<string, Job>>,
  options?: Partial<Load>,
): Promise<Row[]> {
  const jobs = await Promise.all(served.map(jobsOf));
  const pace = { rounds: brief.rounds, seconds: brief.seconds / 4, warmUp: brief.warmUp / 4 };
  const rows: Row[] = [];
  for (const name of Object.keys(jobs[0] ?? {})) {
    const loads = served.map(({ server }, index) => {
      return { server, job: jobs[index]?.[name] as Job, isWatched: true, ...options };
    });
    const [small, large] = await measure(pace, loads);
    if (small && large) {
      rows.push({ name, small: small.p50, large: large.p50, tail: [large.p99, large.stall] });
    }
  }
  return rows;
}

function slowdown(what: string, rows: Row[]): Verdict {
  const worst = Math.max(...rows.map(({ small, large }) => large / small));
  return {
    work: `That store: ${what}`,
    target: `within ${ratio(MOST_SLOWDOWN)} of a small store`,
    measured: ratio(worst) + (rows.length > 1 ? " at worst" : ""),
    isMet: worst <= MOST_SLOWDOWN,
  };
}
