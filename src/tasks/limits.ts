const MiB: number = 1024 * 1024;

/** How long a client may take to send a request. Replies and streams have no limit. */
export const REQUEST_TIMEOUT_MS: number = 300_000;

export interface Limits {
  /** Bytes in a request body. */
  requestBytes: number;
  /** Bytes in one event. */
  eventBytes: number;
  /** Bytes in the stored result of one step. */
  stepResultBytes: number;
  /** How deeply the JSON of a request may nest. */
  jsonDepth: number;
  /** Values in the JSON of a request. Parsed, a small one takes twenty times its bytes. */
  jsonValues: number;
  /** Keys in the JSON of a request. Those that objects repeat, as rows do, count once. */
  jsonKeys: number;
  /** Parts in one message. */
  messageParts: number;
  /** Tasks that one node runs at once. More wait in SUBMITTED. */
  runningTasks: number;
  /** Tasks of one agent that may wait in SUBMITTED. More are refused with 429. */
  backlog: number;
  /** Delegated tasks that one node follows at once. More wait their turn. */
  followedTasks: number;
  /** Hops from the first caller to the deepest delegated task. */
  delegationDepth: number;
  /** Bytes of events and files that are copied from one delegated task. */
  mirroredBytes: number;
  /** Bytes kept in memory for a slow subscriber. Past them, it reads from the log. */
  subscriberBytes: number;
  /** Bytes of large replies that one node holds for callers to read. More wait their turn. */
  unsentBytes: number;
  /** Webhooks of one task. */
  webhooks: number;
  /** Requests and streams that one node has open. More are refused with 429. */
  openRequests: number;
  /** How long a client may send none of its request, or take none of its reply. */
  silenceMs: number;
}

export const DEFAULT_LIMITS: Readonly<Limits> = {
  requestBytes: 32 * MiB,
  eventBytes: 32 * MiB,
  stepResultBytes: 32 * MiB,
  jsonDepth: 100,
  jsonValues: 1_000_000,
  jsonKeys: 120_000,
  messageParts: 1000,
  runningTasks: 1000,
  backlog: 10_000,
  followedTasks: 1000,
  delegationDepth: 16,
  mirroredBytes: 1024 * MiB,
  subscriberBytes: MiB,
  unsentBytes: 128 * MiB,
  webhooks: 10,
  openRequests: 20_000,
  silenceMs: 60_000,
};

/** Counts the bytes only of text that could be too long. */
export function exceeds(text: string, bytes: number): boolean {
  return text.length * 3 > bytes && Buffer.byteLength(text) > bytes;
}

/** A size limit as an error names it: "the limit of 32 MiB (limits.eventBytes)". */
export function nameLimit(limits: Limits, name: keyof Limits & `${string}Bytes`): string {
  const bytes = limits[name];
  return `the limit of ${bytes % MiB === 0 ? `${bytes / MiB} MiB` : `${bytes} bytes`} (limits.${name})`;
}
