import type { Bench } from "./bench.ts";
import { type Load, type Round, runRound } from "./load.ts";

export interface Figures {
  /** Units a second: the median round, the slowest and the fastest. */
  rate: number;
  slowest: number;
  fastest: number;
  /** Milliseconds, over the requests of all rounds. */
  p50: number;
  p99: number;
  generatorCpu: number;
}

/** The loads take turns, so that a change in the machine's speed falls on all of them alike. */
export async function measure(bench: Bench, loads: Load[]): Promise<Figures[]> {
  const entries = loads.map((load) => ({ load, rounds: [] as Round[] }));
  for (const load of loads) await runRound(load, 2 * bench.seconds);

  for (let round = 0; round < bench.rounds; round++) {
    for (const { load, rounds } of round % 2 ? entries.toReversed() : entries) {
      rounds.push(await runRound(load, bench.seconds));
    }
  }
  return entries.map(({ rounds }) => summarise(rounds));
}

/** By nearest rank, so it is always a value that was seen. */
export function percentile(values: number[], percent: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.ceil((sorted.length * percent) / 100) - 1] as number;
}

function summarise(rounds: Round[]): Figures {
  const rates = rounds.map((round) => round.unitsPerSecond);
  const latencies = rounds.flatMap((round) => round.latencies);
  return {
    rate: percentile(rates, 50),
    slowest: Math.min(...rates),
    fastest: Math.max(...rates),
    p50: percentile(latencies, 50),
    p99: percentile(latencies, 99),
    generatorCpu: Math.max(...rounds.map((round) => round.generatorCpu)),
  };
}
