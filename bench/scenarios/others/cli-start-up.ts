import type { Bench } from "../../harness/bench.ts";
import { CLI, longhaul } from "../../harness/contenders.ts";
import { percentile, takeTurns } from "../../harness/measure.ts";
import { runNode } from "../../interfaces/cli.ts";
import type { Findings } from "../../report/findings.ts";
import { figure, range, table } from "../../report/table.ts";

const RUNS_IN_A_ROUND: number = 4;

interface Case {
  name: string;
  args: string[];
  /** What its output must hold. */
  expected: string;
}

export async function cliStartUp(bench: Bench): Promise<Findings> {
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

  const pace = { ...bench.brief, rounds: bench.brief.rounds * RUNS_IN_A_ROUND };
  const runs = await takeTurns(pace, cases, timeCase);

  const floor = percentile(runs[0] ?? [], 50);
  return {
    tables: [
      table(
        "The command line, from start to exit",
        ["Command", "p50 ms", "Range", "ms over Node alone"],
        runs.map((times, index) => [
          `${cases[index]?.name}`,
          figure(percentile(times, 50)),
          range(times),
          figure(percentile(times, 50) - floor),
        ]),
      ),
    ],
  };
}

async function timeCase({ name, args, expected }: Case): Promise<number> {
  const start = performance.now();
  const stdout = await runNode({ args });
  if (!stdout.includes(expected)) throw new Error(`${name} printed: ${stdout}`);
  return performance.now() - start;
}
