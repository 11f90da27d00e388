import type { Scenario } from "./bench.ts";
import type { Contender } from "./contenders.ts";
import type { Job } from "./jobs.ts";
import type { Load } from "./load.ts";
import { type Figures, measure } from "./measure.ts";
import { figureCells, figureHeadings, ratio, table } from "./report.ts";

export interface Comparison {
  title: string;
  job: Job;
  clients: number;
  /** Longhaul comes first, and the ratios are its rate over each other's. */
  contenders: Contender[];
}

/** A scenario in which several servers do the same job. */
export function comparison({ title, job, clients, contenders }: Comparison): Scenario {
  return async (bench) => {
    const loads: Load[] = [];
    for (const contender of contenders) {
      loads.push({ url: (await bench.start(contender)).url, job, clients });
    }
    const figures = await measure(bench, loads);
    const ours = figures[0] as Figures;

    const rows = figures.map((each, index) => [
      (contenders[index] as Contender).name,
      ...figureCells(each),
      each === ours ? "" : ratio(ours.rate / each.rate),
    ]);
    const usesPostgres = contenders.some(({ store }) => store === "PostgreSQL");
    return table(
      usesPostgres ? `${title}, on PostgreSQL ${(await bench.postgres()).version}` : title,
      ["Server", ...figureHeadings(job.unit), "Longhaul's rate is"],
      rows,
    );
  };
}
