/**
 * npm run bench -- [NAME…] [--rounds 5] [--seconds 1.5]
 *
 * Runs every file of scenarios/, or those whose names contain a NAME. To add a scenario, add a
 * file there that default-exports a `Scenario`.
 */

import { readdirSync } from "node:fs";
import { parseArgs } from "node:util";
import { Bench, type Scenario } from "./harness/bench.ts";
import { preamble } from "./harness/report.ts";

const { values, positionals: wanted } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "5" },
    seconds: { type: "string", default: "1.5" },
  },
});
const rounds: number = Number(values.rounds);
const seconds: number = Number(values.seconds);
if (!Number.isInteger(rounds) || rounds < 1) refuse("--rounds takes a whole number from 1");
if (!Number.isFinite(seconds) || seconds <= 0) refuse("--seconds takes a number above 0");

const all: string[] = readdirSync(new URL("scenarios", import.meta.url))
  .filter((file) => file.endsWith(".ts"))
  .map((file) => file.slice(0, -".ts".length))
  .sort();
for (const part of wanted) {
  if (!all.some((name) => name.includes(part))) {
    refuse(`No scenario matches "${part}". Choose from ${all.join(", ")}`);
  }
}

const bench: Bench = new Bench(rounds, seconds);
let isInterrupted: boolean = false;
for (const signal of ["SIGINT", "SIGTERM"] as const) {
  // Without its servers the scenario fails at once, and the loop below clears up.
  process.on(signal, () => {
    isInterrupted = true;
    process.exitCode = 1;
    void bench.stopServers();
  });
}

console.log(preamble(bench));
for (const name of all) {
  if (isInterrupted) break;
  if (wanted.length > 0 && !wanted.some((part) => name.includes(part))) continue;
  try {
    const scenario = (await import(`./scenarios/${name}.ts`)).default as Scenario;
    console.log(await scenario(bench));
  } catch (error) {
    if (!isInterrupted) console.error(`${name} failed, and has no figures.`, error);
    process.exitCode = 1;
  }
  await bench.stopServers();
}
await bench.close();

function refuse(problem: string): never {
  console.error(problem);
  process.exit(1);
}
