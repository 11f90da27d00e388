/** Figures as Markdown. */

import type { Figures } from "../harness/measure.ts";

/** Padded, so that it reads in a terminal too. The first `textColumns` are aligned left. */
export function table(
  title: string,
  headings: string[],
  rows: string[][],
  textColumns: number = 1,
): string {
  const widths = headings.map((_, column) =>
    Math.max(3, ...[headings, ...rows].map((cells) => cells[column]?.length ?? 0)),
  );
  const rule = widths.map((width, column) =>
    (column < textColumns ? "" : ":").padStart(width, "-"),
  );
  const line = (cells: string[]): string => {
    const padded = widths.map((width, column) =>
      (cells[column] ?? "")[column < textColumns ? "padEnd" : "padStart"](width),
    );
    return `| ${padded.join(" | ")} |`;
  };
  return [`### ${title}`, "", ...[headings, rule, ...rows].map(line), ""].join("\n");
}

export function figureHeadings(unit: string): string[] {
  return [`${unit}/s`, "Range", "p50 ms", "p99 ms", "Generator"];
}

export function figureCells({ rate, slowest, fastest, p50, p99, generatorCpu }: Figures): string[] {
  const generator = `${Math.round(generatorCpu * 100)}%`;
  return [figure(rate), range([slowest, fastest]), figure(p50), figure(p99), generator];
}

/** Blank for what was not measured. */
export function figure(value: number): string {
  return Number.isNaN(value) ? "" : value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

export function range(values: number[]): string {
  return `${figure(Math.min(...values))}–${figure(Math.max(...values))}`;
}

export function ratio(value: number): string {
  return `${figure(value)}×`;
}
