import { randomInt } from "node:crypto";
import { Command, InvalidArgumentError } from "commander";
import { runChaos } from "./run.ts";
import { summarize } from "./summary.ts";

function wholeNumber(text) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Use a whole number.");
  return Number(text);
}

const options = new Command("npm run chaos --")
  .description("Runs three nodes under load and faults, and checks what their callers were told")
  .option("--seed <number>", "fixes the jobs and the faults (default: a random one)", wholeNumber)
  .option("--faults <number>", "how many faults to cause", wholeNumber, 100)
  .option("--tasks <number>", "the least number of tasks to run", wholeNumber, 20_000)
  .parse()
  .opts();
options.seed ??= randomInt(1_000_000);

// A frozen node would outlive this process, so the run is wound down first.
const interrupt = new AbortController();
for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => interrupt.abort());

console.log(`seed        ${options.seed}`);
const result = await runChaos({
  ...options,
  signal: interrupt.signal,
  onProgress({ faults, tasks }) {
    if (faults % 10 === 0) console.log(`            ${faults} faults and ${tasks} tasks so far`);
  },
});
console.log(summarize(result));

if (result.violations.length === 0) result.discard();
else console.log(`The journal and the nodes' logs are in ${result.folder}`);
process.exit(result.violations.length === 0 ? 0 : 1);
