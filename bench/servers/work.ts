/** The work that every server's agent does, so that they differ only in what serves it. */

export type Order =
  /** Answer with one whole artifact. */
  | { kind: "short"; seed: string }
  /** Stream one artifact as fast as the server takes it. */
  | { kind: "stream"; seed: string; chunks: number };

/** Far enough apart that no tick waits behind another. */
export const TICK_MS: number = 20;

export function shortResult(seed: string): string {
  return seed.toUpperCase();
}

/** About the size of a few tokens, and different for every place in every stream. */
export function chunkText(seed: string, index: number): string {
  return `${seed.slice(0, 8)}:${index} `;
}

/** Unlike `performance.now`, this clock is the same for every process on the machine. */
export function monotonicMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
