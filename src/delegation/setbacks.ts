/** What an error means for a hop, given how far it had got. No I/O. */

import type { Verdict } from "../agent/delegation.ts";
import { hasCode, isTransient, retryAfterOf } from "../client/errors.ts";
import { LonghaulError } from "../protocol/errors.ts";
import type { Intent } from "./hop.ts";
import type { Progress } from "./journal.ts";

export type Response =
  | { kind: "retry"; at: number /** To tell the parent meanwhile. */; verdict?: Verdict }
  /** The child may be running, and is no use any more. */
  | { kind: "stop"; verdict: Verdict }
  | { kind: "end"; verdict: Verdict };

const SEARCHES: number = 3;
const LONGEST_CONNECT_DELAY_MS: number = 10_000;
const LONGEST_DELAY_MS: number = 15_000;
const LONGEST_STOP_DELAY_MS: number = 10 * 60_000;
/** How long a child that does not confirm is told again to stop. */
const STOPPING_MS: number = 24 * 60 * 60_000;

function isNonsense(error: unknown): boolean {
  return hasCode(error, "INVALID_RESPONSE", "RESPONSE_TOO_LARGE", "INVALID_AGENT_RESPONSE");
}

/** The agent answered, with something that says nothing of what it did. */
export function isBroken(error: unknown): boolean {
  return isNonsense(error) || hasCode(error, "INTERNAL");
}

/** The client names its own options in a hint, and the server sets those from its limits. */
const LIMITS: Readonly<Record<string, string>> = {
  maxEventBytes: "eventBytes",
  maxTaskBytes: "stepResultBytes",
  "limits.eventBytes": "eventBytes",
  "limits.mirroredBytes": "mirroredBytes",
};

/** In words for the parent and its caller. */
export function problemOf(error: unknown): string {
  if (!(error instanceof LonghaulError)) return "An internal error";
  const option = error.code === "RESPONSE_TOO_LARGE" && error.hint?.split(" ").at(-1);
  return option && LIMITS[option] ? `${error.message} (limits.${LIMITS[option]})` : error.message;
}

export function respondTo(
  error: unknown,
  intent: Intent,
  progress: Progress,
  now: number,
): Response {
  const { phase, setbacks, stop, endsAt, deduplicates } = progress;
  const retry = (first: number, longest: number, by: number): Response & { kind: "retry" } => {
    const backoff = first * 2 ** Math.min(setbacks, 30) * (0.75 + Math.random() / 2);
    const at = now + Math.min(Math.max(backoff, retryAfterOf(error)), longest);
    return { kind: "retry", at: Math.round(by > now ? Math.min(at, by) : at) };
  };

  if (phase === "unsent") {
    if (isTransient(error) && setbacks + 1 < intent.connectTries)
      return retry(2000, LONGEST_CONNECT_DELAY_MS, endsAt);
    if (isTransient(error) || hasCode(error, "CARD_NOT_FOUND"))
      return { kind: "end", verdict: "unreachable" };
    return {
      kind: "end",
      verdict: isBroken(error) ? "failed" : "rejected",
    };
  }

  if (stop) {
    const isDecided = stop.verdict === "failed" || stop.verdict === "unknown";
    const verdict = isDecided ? stop.verdict : phase === "accepted" ? "unconfirmed" : "unknown";
    const hasLookedEnough =
      phase === "sending" && stop.verdict === "failed" && setbacks + 1 >= SEARCHES;
    if (hasLookedEnough || now - stop.since > STOPPING_MS) return { kind: "end", verdict };

    const confirmBy = stop.since + intent.cancelTimeout;
    return {
      ...retry(250, LONGEST_STOP_DELAY_MS, confirmBy),
      verdict: isDecided || now >= confirmBy ? verdict : undefined,
    };
  }

  if (phase === "sending") {
    // It answered the send itself, though with no task. If it has one all the same, that is stopped.
    if (setbacks === 0 && isBroken(error)) return { kind: "stop", verdict: "failed" };
    const canResend = deduplicates && (isTransient(error) || hasCode(error, "OUTCOME_UNKNOWN"));
    return canResend || setbacks + 1 < SEARCHES
      ? retry(1000, LONGEST_DELAY_MS, endsAt)
      : { kind: "stop", verdict: "unknown" };
  }

  if (hasCode(error, "TASK_NOT_FOUND") && setbacks + 1 >= SEARCHES)
    return { kind: "stop", verdict: "failed" };
  // One that is only watched may be behind a maintenance page, and nothing waits on it.
  const isBeyondUse = intent.observes ? hasCode(error, "RESPONSE_TOO_LARGE") : isNonsense(error);
  return isBeyondUse ? { kind: "stop", verdict: "failed" } : retry(250, LONGEST_DELAY_MS, endsAt);
}
