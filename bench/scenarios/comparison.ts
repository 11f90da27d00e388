import type { Scenario } from "../harness/bench.ts";
import type { Contender } from "../harness/contenders.ts";
import type { Job } from "../harness/jobs.ts";
import type { Load } from "../harness/load.ts";
import { type Figures, measure } from "../harness/measure.ts";
import type { Dial } from "../interfaces/line.ts";
import type { Verdict } from "../report/findings.ts";
import { figureCells, figureHeadings, ratio, table } from "../report/table.ts";

export interface Comparison {
  work: string;
  job: Job;
  unit: string;
  clients: number;
  ours: Contender;
  /** The target is held against the fastest of these. */
  peers: Contender[];
  atLeast?: number;
  dial?: Dial;
  /** Measured too, with no target. */
  others?: Contender[];
}

/** A scenario in which several servers do the same job. */
export function comparison(comparison: Comparison): Scenario {
  const { work, job, unit, clients, ours, peers, atLeast, dial, others = [] } = comparison;
  return async (bench) => {
    const contenders = [ours, ...peers, ...others];
    const loads: Load[] = [];
    for (const each of contenders)
      loads.push({ server: await bench.start(each), job, clients, dial });

    const figures = await measure(atLeast ? bench.full : bench.brief, loads);
    const leads = figures.map(({ rate }) => (figures[0] as Figures).rate / rate);
    const rows = contenders.map(({ name }, index) => [
      name,
      ...figureCells(figures[index] as Figures),
      index === 0 ? "" : ratio(leads[index] as number),
    ]);

    const title = `${work}, ${ours.store}`;
    const version = ours.store === "PostgreSQL" ? ` ${(await bench.postgres()).version}` : "";
    const headings = ["Server", ...figureHeadings(unit), "Longhaul's rate is"];
    const tables = [table(title + version, headings, rows)];
    if (!atLeast) return { tables };

    const times = Math.min(...leads.slice(1, 1 + peers.length));
    const peer = (contenders[leads.indexOf(times, 1)] as Contender).name;
    const verdict: Verdict = {
      work: title,
      target: `${ratio(atLeast)} ${peer}`,
      measured: ratio(times),
      isMet: times >= atLeast,
      lead: { peer, times, atLeast },
    };
    return { tables, verdicts: [verdict] };
  };
}
