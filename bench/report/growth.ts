import type { Figures } from "../harness/measure.ts";
import { figure, ratio, table } from "./table.ts";

export interface Sizes {
  title: string;
  unit: string;
  usual: number;
  /** What the rate counts. */
  counted: string;
}

export interface Growth {
  name: string;
  /** At the usual size, and at ten times that. */
  figures: Figures[];
}

export function growthTable({ title, unit, usual, counted }: Sizes, rows: Growth[]): string {
  const headings = [usual, 10 * usual].flatMap((size) => [
    `${figure(size)} ${unit}: ${counted}/s`,
    "p50 ms",
    "p99 ms",
    "Stall ms",
  ]);
  return table(
    title,
    ["Through", ...headings, "p50 grows"],
    rows.map(({ name, figures }) => {
      const [small, large] = figures as [Figures, Figures];
      const cells = figures.flatMap(({ rate, p50, p99, stall }) => [rate, p50, p99, stall]);
      return [name, ...cells.map(figure), ratio(large.p50 / small.p50)];
    }),
  );
}
