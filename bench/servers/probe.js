// Preloaded into every server, ours and the peers'. It does nothing until the benchmark asks.

import { readFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const BEAT_MS = 2;
const MB = 1e6;

let beating;
let lastBeat = 0;
let longestGap = 0;
let serialisations = 0;

function beat() {
  const now = performance.now();
  longestGap = Math.max(longestGap, now - lastBeat);
  lastBeat = now;
}

const answers = {
  watchLoop() {
    [lastBeat, longestGap] = [performance.now(), 0];
    beating ??= setInterval(beat, BEAT_MS);
  },

  longestStall() {
    beat();
    beating = clearInterval(beating);
    return Math.max(0, longestGap - BEAT_MS);
  },

  resident: () => process.memoryUsage.rss() / MB,

  peakResident() {
    // On Linux `maxRSS` starts at the size of the process that forked this one.
    const kibibytes =
      process.platform === "linux"
        ? /VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1]
        : process.resourceUsage().maxRSS;
    return (kibibytes * 1024) / MB;
  },

  liveHeap() {
    setFlagsFromString("--expose-gc");
    runInNewContext("gc")();
    const { heapUsed, external } = process.memoryUsage();
    return (heapUsed + external) / MB;
  },

  /** From now on, counts how often `marker` is written by `JSON.stringify`. */
  countSerialisations(marker) {
    const { stringify } = JSON;
    JSON.stringify = (...args) => {
      const json = stringify(...args);
      if (json) serialisations += json.split(marker).length - 1;
      return json;
    };
  },

  serialisations: () => serialisations,
};

process.on("message", ({ question, argument }) => process.send(answers[question](argument) ?? 0));
// So that a benchmark that is killed leaves no server behind, and a server that fails still exits.
process.on("disconnect", () => process.exit(1));
process.channel?.unref();
