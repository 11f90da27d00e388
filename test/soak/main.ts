import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError, Option } from "commander";
import ms from "ms";
import { spawnNginx } from "../support/nginx.ts";
import { program } from "../support/programs.ts";
import { Load } from "./load.ts";
import { STORES } from "./stores.ts";
import { trends } from "./verdict.ts";

const SAMPLE_MS = 5000;
/** How long the server has, once the load stops, to post what it owes and close what it holds. */
const SETTLE_MS = 90_000;

function atLeast(least, read) {
  return (text) => {
    if (read(text) >= read(least)) return read(text);
    throw new InvalidArgumentError(`Use ${least} or more.`);
  };
}

const {
  duration,
  rate,
  silence,
  store: kind,
} = new Command("npm run soak --")
  .description("Keeps a server under steady load through nginx, and checks that nothing builds up")
  .option("--duration <time>", "how long the load lasts", atLeast("1m", ms), ms("10m"))
  .option("--rate <number>", "tasks a second, and as many subscribers", atLeast("1", Number), 4)
  .option("--silence <time>", "the server's limits.silenceMs", atLeast("1s", ms), ms("10s"))
  .addOption(new Option("--store <kind>").choices(Object.keys(STORES)).default("sqlite"))
  .parse()
  .opts();

const nginx = await program("nginx");
if (!nginx) process.exit(1);
const folder = mkdtempSync(join(tmpdir(), "longhaul-soak-"));
const children = [];
const store = await STORES[kind](folder);
let isEnding = false;

async function end(code) {
  if (isEnding) return;
  isEnding = true;
  for (const child of children) child.kill("SIGKILL");
  await store.stop();
  rmSync(folder, { recursive: true, force: true });
  process.exit(code);
}

for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => end(1));
process.on("uncaughtException", (error) => {
  console.error(error);
  end(1);
});

const node = fork(fileURLToPath(new URL("node.mjs", import.meta.url)), [store.url, silence], {
  execArgv: ["--expose-gc", "--max-old-space-size=256"],
});
children.push(node);
node.on("exit", (code, signal) => {
  if (!isEnding) console.log(`FAILED: the server exited with ${code ?? signal}`);
  end(1);
});
const [{ url, operatorToken }] = await once(node, "message");

async function sample() {
  node.send("sample");
  const [[held], stored] = await Promise.all([once(node, "message"), store.sample()]);
  return { ...held, ...stored, sockets: held.sockets - (stored.connections ?? 0) };
}

// nginx would otherwise hang up on those who never read, and hide whether the server does.
const proxy = await spawnNginx(nginx, folder, url, "proxy_http_version 1.1; send_timeout 1d;");
children.push(proxy.child);
while (!(await fetch(`${proxy.url}/healthz`).catch(() => false))) await sleep(100);

const load = new Load(proxy.url, operatorToken);
await load.start(rate);
const samples = [];
for (const endAt = Date.now() + duration; Date.now() < endAt; await sleep(SAMPLE_MS)) {
  if (samples.push(await sample()) % 12 === 0) console.log(JSON.stringify(samples.at(-1)));
}
await load.stop();

let last = await sample();
const giveUpAt = Date.now() + SETTLE_MS;
while ((load.unannounced > 0 || last.sockets > 0) && Date.now() < giveUpAt) {
  last = await sleep(1000).then(sample);
}

const gauges = trends(samples);
console.log(load.counts, `in ${ms(duration)}; the store is ${Math.round(last.file / 2 ** 20)} MiB`);
for (const { name, early, late, peak } of gauges) {
  console.log(
    name.padEnd(12),
    `${early.toFixed(1)} -> ${late.toFixed(1)}, peak ${peak.toFixed(1)}`,
  );
}
const faults = [
  ...gauges.filter(({ isFlat }) => !isFlat).map(({ name }) => `${name} grew`),
  ...new Set(load.failures),
  load.unannounced > 0 && `${load.unannounced} ends never reached their webhook`,
  last.sockets > 0 && `${last.sockets} sockets are still open`,
].filter(Boolean);
console.log(faults.length > 0 ? `FAILED: ${faults.join("; ")}` : "Everything stayed flat");
await end(faults.length > 0 ? 1 : 0);
