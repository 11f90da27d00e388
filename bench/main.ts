/** npm run bench -- [NAME…] [--rounds 5] [--seconds 1.5] [--scale 1] [--page FILE] [--plot FILE] */

import { writeFileSync } from "node:fs";
import { dirname, relative } from "node:path";
import { parseArgs } from "node:util";
import { Bench, type Scenario } from "./harness/bench.ts";
import { type Findings, type Verdict, verdictTable } from "./report/findings.ts";
import { readPage, writePage } from "./report/page.ts";
import { PLOT_TITLE, plot } from "./report/plot.ts";
import { preamble } from "./report/preamble.ts";
import { SECTIONS } from "./scenarios/sections.ts";

const { values, positionals: wanted } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "1.5" },
    scale: { type: "string", default: "1" },
    page: { type: "string" },
    plot: { type: "string" },
  },
});
const rounds: number = Number(values.rounds);
const seconds: number = Number(values.seconds);
const scale: number = Number(values.scale);
if (!Number.isInteger(rounds) || rounds < 1) refuse("--rounds takes a whole number from 1");
if (!Number.isFinite(seconds) || seconds <= 0) refuse("--seconds takes a number above 0");
if (!(scale >= 0.01 && scale <= 1)) refuse("--scale takes a number from 0.01 to 1");
try {
  if (values.page) readPage(values.page);
} catch (error) {
  refuse((error as Error).message);
}

const all: string[] = SECTIONS.flatMap(({ scenarios }) => Object.keys(scenarios));
for (const part of wanted) {
  if (!all.some((name) => name.includes(part))) {
    refuse(`No scenario matches "${part}". Choose from ${all.join(", ")}`);
  }
}

const bench: Bench = new Bench(rounds, seconds, scale);
let isInterrupted: boolean = false;
for (const signal of ["SIGINT", "SIGTERM"] as const) {
  // Without its servers the scenario fails at once, and the loop below clears up.
  process.on(signal, () => {
    isInterrupted = true;
    process.exitCode = 1;
    void bench.stopServers();
  });
}

const details: string[] = [];
const summaries: string[] = [];
const verdicts: Verdict[] = [];

console.log(preamble(bench));
for (const { title, scenarios, isScaled } of SECTIONS) {
  const chosen = Object.entries(scenarios).filter(
    ([name]) => wanted.length === 0 || wanted.some((part) => name.includes(part)),
  );
  if (chosen.length > 0 && !isInterrupted) show(`## ${title}\n`);

  const judged: Verdict[] = [];
  for (const [name, scenario] of chosen) {
    if (isInterrupted) break;
    const findings = await attempt(name, scenario);
    for (const each of findings.tables) show(each);
    for (const fault of findings.faults ?? []) {
      show(`**\`${name}\` failed: ${fault}**\n`);
      process.exitCode = 1;
    }
    judged.push(...(findings.verdicts ?? []));
  }
  if (judged.length > 0) summaries.push(verdictTable(title, judged, !isScaled || scale === 1));
  verdicts.push(...judged);
}
await bench.close();

if (summaries.length > 0) summaries.unshift("## Verdicts\n");
console.log(summaries.join("\n"));
if (values.plot && !isInterrupted) writeFileSync(values.plot, plot(verdicts));
if (values.page && !isInterrupted) {
  const image = values.plot && `![${PLOT_TITLE}](${relative(dirname(values.page), values.plot)})\n`;
  const blocks = [preamble(bench), image, ...summaries, ...details];
  writePage(values.page, blocks.filter(Boolean).join("\n"));
}

async function attempt(name: string, scenario: Scenario): Promise<Findings> {
  const start = performance.now();
  try {
    return await scenario(bench);
  } catch (error) {
    if (isInterrupted) return { tables: [] };
    console.error(error);
    return { tables: [], faults: ["it has no figures, and no verdict"] };
  } finally {
    await bench.stopServers();
    console.error(`${name} took ${Math.round((performance.now() - start) / 1000)} s\n`);
  }
}

function show(markdown: string): void {
  details.push(markdown);
  console.log(markdown);
}

function refuse(problem: string): never {
  console.error(problem);
  process.exit(1);
}
