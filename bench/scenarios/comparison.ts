import type { Scenario } from "../harness/bench.ts";
import type { Contender } from "../harness/contenders.ts";
import type { Job } from "../harness/jobs.ts";
import type { Load } from "../harness/load.ts";
import { type Figures, measure } from "../harness/measure.ts";
import { figureCells, figureHeadings, ratio, table } from "../report/table.ts";

export interface Comparison {
  work: string;
  job: Job;
  unit: string;
  clients: number;
  ours: Contender;
  /** The target is held against the fastest of these. */
  peers: Contender[];
  atLeast: number;
  /** Measured too, with no target. */
  others?: Contender[];
}

/** A scenario in which several servers do the same job, and ours has a target. */
export function comparison(comparison: Comparison): Scenario {
  const { work, job, unit, clients, ours, peers, atLeast, others = [] } = comparison;
  return async (bench) => {
    const contenders = [ours, ...peers, ...others];
    const loads: Load[] = [];
    for (const each of contenders) loads.push({ server: await bench.start(each), job, clients });

    const figures = await measure(bench.full, loads);
    const leads = figures.map(({ rate }) => (figures[0] as Figures).rate / rate);
    const rows = contenders.map(({ name }, index) => [
      name,
      ...figureCells(figures[index] as Figures),
      index === 0 ? "" : ratio(leads[index] as number),
    ]);

    const times = Math.min(...leads.slice(1, 1 + peers.length));
    const peer = (contenders[leads.indexOf(times, 1)] as Contender).name;
    const version = ours.store === "PostgreSQL" ? ` ${(await bench.postgres()).version}` : "";
    const headings = ["Server", ...figureHeadings(unit), "Longhaul's rate is"];
    return {
      tables: [table(`${work}, ${ours.store}${version}`, headings, rows)],
      verdicts: [
        {
          work: `${work}, ${ours.store}`,
          target: `${ratio(atLeast)} ${peer}`,
          measured: ratio(times),
          isMet: times >= atLeast,
          lead: { peer, times, atLeast },
        },
      ],
    };
  };
}
