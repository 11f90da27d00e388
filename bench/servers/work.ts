/** The work that every server's agent does, so that they differ only in what serves it. */

export type Order =
  /** Answer with one whole artifact. */
  | { kind: "short"; seed: string }
  /** Stream one artifact as fast as the server takes it. */
  | { kind: "stream"; seed: string; chunks: number }
  /** Take durable steps, each from the result of the last. */
  | { kind: "steps"; seed: string; steps: number }
  | { kind: "artifacts"; seed: string; count: number }
  /** Answer with the message's data part. */
  | { kind: "echo" }
  /** Answer with the SHA-256 of the message's file. */
  | { kind: "hash" }
  /** Answer with a file of `fileBytes`. */
  | { kind: "file"; seed: string; size: number }
  /** Answer with the number of messages in the conversation, and the last of them. */
  | { kind: "recall"; seed: string }
  /** Take steps, then ask questions. Answer with an `Interview`. */
  | { kind: "interview"; steps: number; questions: number }
  /** Sleep for longer than any run, and then answer as a short task does. */
  | { kind: "sleep"; seed: string };

export interface Interview {
  answers: string[];
  /** Of the steps' results, which are their indexes. */
  sum: number;
}

/** Of the tokens that authenticated servers accept. */
export const AUDIENCE: string = "bench";

/** Far enough apart that no tick waits behind another. */
export const TICK_MS: number = 20;

export function shortResult(seed: string): string {
  return seed.toUpperCase();
}

/** About the size of a few tokens, and different for every place in every stream. */
export function chunkText(seed: string, index: number): string {
  return `${seed.slice(0, 8)}:${index} `;
}

export function chunkTexts(seed: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => chunkText(seed, index));
}

export function stepResult(previous: string, index: number): string {
  return `${previous}>${index}`;
}

export function fileBytes(seed: string, size: number): Buffer {
  return Buffer.alloc(size, `${seed}\xff`, "latin1");
}

/** Unlike `performance.now`, this clock is the same for every process on the machine. */
export function monotonicMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}
