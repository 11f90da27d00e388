/** What one try does to a webhook's record, and when the next one is. */

import type { Progress } from "../store/deliveries.ts";
import type { WebhookRow } from "../store/rows.ts";
import type { RetrySettings } from "./options.ts";

export interface Attempt {
  /** When it began, in milliseconds since the epoch. */
  at: number;
  /** Of the event that was posted. Absent for the ownership challenge. */
  generation?: number;
  /** Absent if there was no answer. */
  status?: number;
  /** Absent if it succeeded. It never quotes the URL or the receiver. */
  error?: string;
}

export interface Result extends Attempt {
  /** The receiver's `Retry-After`, in milliseconds. */
  retryAfter?: number;
}

const KEPT_ATTEMPTS: number = 10;
/** The receiver says that it wants no more. */
const GONE: number = 410;

export function attemptsOf(row: WebhookRow): Attempt[] {
  return JSON.parse(row.attempts) as Attempt[];
}

/** `upSince` is when this node started. */
export function progressAfter(
  row: WebhookRow,
  result: Result,
  retry: RetrySettings,
  upSince: number,
): Progress {
  const { retryAfter = 0, ...attempt } = result;
  const earlier = attemptsOf(row);
  const attempts = JSON.stringify([...earlier, attempt].slice(-KEPT_ATTEMPTS));
  if (attempt.error === undefined) {
    const delivered = attempt.generation ?? row.delivered;
    return { ...row, attempts, delivered, failures: 0, failingSince: null, next: "keep" };
  }

  // The time that this try waited for a server is not held against the receiver. The pause before
  // it is, or nodes that restart often would never give up.
  const pause = Math.min(retry.delay * 2 ** (row.failures - 1), retry.maxDelay);
  const downtime = Math.max(upSince - (earlier.at(-1)?.at ?? upSince) - pause, 0);
  const failingSince = row.failingSince === null ? attempt.at : row.failingSince + downtime;
  const isOver = attempt.status === GONE || attempt.at - failingSince >= retry.for;
  // Up to a tenth later, so that webhooks which failed together do not return together.
  const backoff = retry.delay * 2 ** row.failures * (1 + Math.random() / 10);
  const delay = Math.round(Math.min(Math.max(backoff, retryAfter), retry.maxDelay));
  const next = isOver ? "give up" : delay;
  return { ...row, attempts, failures: row.failures + 1, failingSince, next };
}
