import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Bench } from "../harness/bench.ts";
import { longhaul } from "../harness/contenders.ts";
import { percentile } from "../harness/measure.ts";
import { figure, table } from "../harness/report.ts";

const CLI: string = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const RUNS_IN_A_ROUND: number = 4;

interface Case {
  name: string;
  args: string[];
  /** What its output must hold. */
  expected: string;
}

export default async function startUp(bench: Bench): Promise<string> {
  const { url } = await bench.start(longhaul("memory"));
  const command = (name: string, expected: string, ...more: string[]): Case => ({
    name: `\`longhaul ${name}\``,
    args: [CLI, ...name.split(" "), ...more],
    expected,
  });
  const cases: Case[] = [
    { name: "Node alone", args: ["-p", "'ready'"], expected: "ready" },
    command("send --help", "Usage:"),
    command("card get", "Name:", "-a", url),
    command("send", "State: COMPLETED", "-a", url, "--text", '{"kind":"short","seed":"a"}'),
  ];

  for (const each of cases) await timeOf(each);
  const entries = cases.map((each) => ({ ...each, times: [] as number[] }));
  for (let run = 0; run < bench.rounds * RUNS_IN_A_ROUND; run++) {
    for (const entry of entries) entry.times.push(await timeOf(entry));
  }

  const floor = percentile(entries[0]?.times ?? [], 50);
  return table(
    "The command line, from start to exit",
    ["Command", "p50 ms", "Range", "ms over Node alone"],
    entries.map(({ name, times }) => [
      name,
      figure(percentile(times, 50)),
      `${figure(Math.min(...times))}–${figure(Math.max(...times))}`,
      figure(percentile(times, 50) - floor),
    ]),
  );
}

async function timeOf({ name, args, expected }: Case): Promise<number> {
  const start = performance.now();
  const { stdout } = await promisify(execFile)(process.execPath, args);
  if (!stdout.includes(expected)) throw new Error(`${name} printed: ${stdout}`);
  return performance.now() - start;
}
