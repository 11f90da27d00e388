import { type Load, type Round, runRound } from "./load.ts";

export interface Pace {
  rounds: number;
  /** For how long a round starts new requests. */
  seconds: number;
  /** The seconds of a first round that does not count. */
  warmUp: number;
}

export interface Figures {
  /** Units a second: the median round, the slowest and the fastest. */
  rate: number;
  slowest: number;
  fastest: number;
  /** Milliseconds, over the requests of all rounds. */
  p50: number;
  p99: number;
  generatorCpu: number;
  stall: number;
}

export async function measure(pace: Pace, loads: Load[]): Promise<Figures[]> {
  return (await takeTurns(pace, loads, runRound)).map(summarise);
}

/** Gives each entry's rounds. With turns, a change in the machine's speed falls on all alike. */
export async function takeTurns<Entry, Outcome>(
  { rounds, seconds, warmUp }: Pace,
  entries: readonly Entry[],
  run: (entry: Entry, seconds: number) => Promise<Outcome>,
): Promise<Outcome[][]> {
  const turns = entries.map((entry) => ({ entry, outcomes: [] as Outcome[] }));
  for (const entry of entries) await run(entry, warmUp);

  for (let round = 0; round < rounds; round++) {
    for (const { entry, outcomes } of round % 2 ? turns.toReversed() : turns) {
      outcomes.push(await run(entry, seconds));
    }
  }
  return turns.map(({ outcomes }) => outcomes);
}

/** In milliseconds. */
export async function timeOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** By nearest rank, so it is always a value that was seen. */
export function percentile(values: number[], percent: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.ceil((sorted.length * percent) / 100) - 1] as number;
}

export function summarise(rounds: Round[]): Figures {
  const rates = rounds.map((round) => round.unitsPerSecond);
  const latencies = rounds.flatMap((round) => round.latencies);
  return {
    rate: percentile(rates, 50),
    slowest: Math.min(...rates),
    fastest: Math.max(...rates),
    p50: percentile(latencies, 50),
    p99: percentile(latencies, 99),
    generatorCpu: Math.max(...rounds.map((round) => round.generatorCpu)),
    stall: Math.max(...rounds.map((round) => round.stall)),
  };
}
