/** Figures as Markdown. */

import { readFileSync } from "node:fs";
import { availableParallelism, cpus, machine, release, totalmem, type } from "node:os";
import type { Bench } from "./bench.ts";
import type { Job } from "./jobs.ts";
import type { Figures } from "./measure.ts";

export function preamble({ rounds, seconds }: Bench): string {
  const { dependencies } = JSON.parse(
    readFileSync(new URL("../package.json", import.meta.url), "utf8"),
  );
  const memory = Math.round(totalmem() / 2 ** 30);
  return [
    `- Machine: ${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory} GiB, ${type()} ${release()} ${machine()}`,
    `- Software: Node ${process.versions.node}, @a2a-js/sdk ${dependencies["@a2a-js/sdk"]}`,
    `- Rates: the median of ${rounds} interleaved rounds of at least ${seconds} s, after a warm-up`,
    "- Times: from a request to the end of its reply, over all rounds. Every reply is checked",
    "- Generator: the most of one core that the load generator used in a round",
    "",
  ].join("\n");
}

export function table(title: string, headings: string[], rows: string[][]): string {
  const alignments = headings.map((_, column) => (column === 0 ? "---" : "---:"));
  const lines = [headings, alignments, ...rows].map((cells) => `| ${cells.join(" | ")} |`);
  return [`### ${title}`, "", ...lines, ""].join("\n");
}

export function figureHeadings(unit: Job["unit"]): string[] {
  return [`${unit}/s`, "Range", "p50 ms", "p99 ms", "Generator"];
}

export function figureCells({ rate, slowest, fastest, p50, p99, generatorCpu }: Figures): string[] {
  const range = `${figure(slowest)}–${figure(fastest)}`;
  return [figure(rate), range, figure(p50), figure(p99), `${Math.round(generatorCpu * 100)}%`];
}

export function figure(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 3 });
}

export function ratio(value: number): string {
  return `${figure(value)}×`;
}
