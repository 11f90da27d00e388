import type { Verdict } from "../agent/delegation.ts";
import type { Policy } from "./options.ts";

export type Move = "retry" | "next" | "escalate" | "throw";

/** What follows a try that did not complete. */
export function nextMove(
  policy: Policy,
  verdict: Verdict,
  wasPersonAsked: boolean,
  retriesUsed: number,
): Move {
  // The child may still be at work, and only a person can accept the risk of doing it twice.
  if (verdict === "unknown" || verdict === "unconfirmed") return "escalate";
  // It may have failed because of what they said, and trying again would go round them.
  if (wasPersonAsked) return "throw";
  if (verdict === "failed" && retriesUsed < policy.retries) return "retry";
  return policy.nextOn.includes(verdict) ? "next" : "throw";
}
