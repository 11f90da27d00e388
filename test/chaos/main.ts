import { randomInt } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { DEPLOYMENTS } from "./deployment.ts";
import { FAULTS, kindsFor } from "./faults.ts";
import { several } from "./plan.ts";
import { runChaos } from "./run.ts";
import { summarize } from "./summary.ts";

const STORES = Object.keys(DEPLOYMENTS);

function count(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("Use a whole number above 0.");
  return Number(text);
}

const command = new Command("npm run chaos --")
  .description("Runs deployments under load and faults, and checks what their callers were told")
  .option("--seed <text>", "fixes the jobs and the faults (default: a random one)")
  .option("--faults <number>", "how many faults to cause in all", count, 100)
  .option("--deployments <number>", "how many run side by side", count, 4)
  .option("--rate <number>", "jobs a second for each, beside those that faults bring", count, 1)
  .option("--rest <ms>", "the mean pause between the faults of each", count, 1400)
  .option("--patience <seconds>", "how long tasks have to end after the last fault", count, 120)
  .addOption(new Option("--store <name>", "use only this store").choices(STORES))
  .addOption(new Option("--kinds <names...>", "cause only these").choices(Object.keys(FAULTS)))
  .parse();
const {
  seed = randomInt(1_000_000),
  faults,
  deployments,
  rate,
  rest,
  patience,
  ...only
} = command.opts();

const kindsOn = (store) => kindsFor(store).filter((kind) => only.kinds?.includes(kind) ?? true);
const stores = (only.store ? [only.store] : STORES).filter((store) => kindsOn(store).length > 0);
if (stores.length === 0) command.error(`None of those faults applies to ${only.store}`);

// A frozen node would outlive this process, so every deployment is wound down first.
const interrupt = new AbortController();
for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => interrupt.abort());

console.log(`seed        ${seed}`);
let struck = 0;
const runs = several(deployments, (index) => {
  const store = stores[index % stores.length];
  return runChaos({
    ...{ store, rate, seed: `${seed} ${index}`, kinds: kindsOn(store), signal: interrupt.signal },
    restMs: rest,
    patienceMs: patience * 1000,
    faults: Math.floor((faults + index) / deployments),
    onStruck: () => ++struck % 50 === 0 && console.log(`            ${struck} faults so far`),
  });
});
for (const run of runs) run.catch((error) => interrupt.abort(error));
await Promise.allSettled(runs);
interrupt.signal.throwIfAborted();

const results = await Promise.all(runs);
console.log(summarize(results));
for (const { violations, evidence, folder, discard } of results) {
  if (violations.length === 0) {
    discard();
    continue;
  }
  writeFileSync(join(folder, "evidence.json"), JSON.stringify(evidence));
  console.log(`The evidence and the nodes' logs are in ${folder}`);
}
process.exit(results.some(({ violations }) => violations.length > 0) ? 1 : 0);
