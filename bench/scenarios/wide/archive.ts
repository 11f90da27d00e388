/** Export and import, from the command's start to its exit. The stall is that of a server on the exported store. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Bench } from "../../harness/bench.ts";
import { countTasks } from "../../harness/calls.ts";
import { CLI, longhaul } from "../../harness/contenders.ts";
import { type Round, runRound } from "../../harness/load.ts";
import { summarise, timeOf } from "../../harness/measure.ts";
import { probe } from "../../harness/server.ts";
import { stockStore } from "../../harness/stock.ts";
import { runNode } from "../../interfaces/cli.ts";
import type { Findings } from "../../report/findings.ts";
import { growthTable } from "../../report/growth.ts";
import { getAny } from "../scale/store-jobs.ts";

const USUAL: number = 5000;

export async function archive(bench: Bench): Promise<Findings> {
  const usual = bench.scaled(USUAL);
  const sizes = [await moves(bench, usual), await moves(bench, 10 * usual)];
  const rows = (["export", "import"] as const).map((name) => ({
    name: `\`longhaul ${name}\``,
    figures: sizes.map((rounds) => summarise(rounds[name])),
  }));
  const title = "Export and import";
  return { tables: [growthTable({ title, unit: "tasks", usual, counted: "tasks" }, rows)] };
}

async function moves(bench: Bench, tasks: number): Promise<Record<"export" | "import", Round[]>> {
  const stock = await stockStore(bench, tasks, Math.ceil(tasks / 10));
  const source = await bench.start(longhaul("SQLite"), stock.store);
  const run = async (...args: string[]): Promise<Round> => {
    await probe(source, "watchLoop");
    const ms = await timeOf(() => runNode({ args: [CLI, ...args], env: bench.env }));
    const stall = await probe(source, "longestStall");
    return { unitsPerSecond: (1000 * tasks) / ms, latencies: [ms], stall, generatorCpu: 0 };
  };

  const rounds = { export: [] as Round[], import: [] as Round[] };
  while (rounds.export.length < bench.brief.rounds) {
    const file = join(source.folder, randomUUID());
    const store = `sqlite:${file}.db`;
    rounds.export.push(await run("export", file, "--store", source.store));
    // No server can run on a store that is being filled.
    rounds.import.push({ ...(await run("import", file, "--store", store)), stall: Number.NaN });

    const server = await bench.start(longhaul("SQLite"), store);
    assert.equal(await countTasks(server, "TASK_STATE_COMPLETED"), stock.ended.length);
    assert.equal(await countTasks(server, "TASK_STATE_INPUT_REQUIRED"), stock.parked.length);
    await runRound({ server, job: getAny(stock) }, bench.glance.warmUp);
  }
  return rounds;
}
