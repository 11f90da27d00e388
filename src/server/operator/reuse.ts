/** Which of a failed task's checkpoints its retry starts from. */

import type { Report } from "../../delegation/hop.ts";
import { invalidField } from "../../protocol/errors.ts";
import type { Checkpoint, RecordedError, Settlement } from "../../tasks/checkpoints.ts";

/** One call in the agent's code. A delegation is many checkpoints, which stand or fall together. */
interface Call {
  name: string;
  settlements: Settlement[];
  /** The place in the log of the last of them. */
  place: number;
  isDelegation: boolean;
}

/** `lost`: it never ended, or its result was a secret, which went when the task did. */
type Result = "succeeded" | "failed" | "lost";

const HOP_PART: RegExp = /^(.*)\/\d+\/[a-z]+(?:-\d+)?$/s;

/**
 * What succeeded is kept. So is a failure that the task got past, because what followed may have
 * made up for it: a payment that fell back to another provider must not be tried again. The
 * failure that ended the task runs again, as do those with no success after them, and those in
 * `rerun`. An answer that came after one of these is asked for again: it may no longer apply.
 */
export function reusable(
  checkpoints: readonly Checkpoint[],
  rerun: readonly string[],
): Checkpoint[] {
  const request = checkpoints.filter(({ kind }) => kind === "request");
  // A gateway's gathered hops share their questions, so an old answer could meet a new one.
  const isGathered = checkpoints.some(
    (each) => "operation" in each && each.operation === "delegate" && !HOP_PART.test(each.name),
  );
  if (isGathered) return request;

  const calls = callsOf(checkpoints).map((call) => ({ ...call, result: resultOf(call) }));
  const failed = new Set(calls.filter(({ result }) => result === "failed").map(({ name }) => name));
  const stray = rerun.find((name) => !failed.has(name));
  if (stray !== undefined)
    throw invalidField("rerun", `"${stray}" is not an operation that failed`);

  const fatal = checkpoints.findLast((each) => each.kind === "failure")?.error;
  const cause = calls.findLast((call) => call.result === "failed" && isCause(call, fatal));
  const lastSuccess = calls.findLast(({ result }) => result === "succeeded")?.place ?? -1;
  const kept = new Set<Checkpoint>();
  let hasDiverged = false;

  for (const call of calls) {
    const runsAgain =
      call.result === "failed" &&
      (call.place > lastSuccess || rerun.includes(call.name) || call === cause);
    const isStale = hasDiverged && !call.isDelegation && call.settlements[0]?.kind === "answer";
    hasDiverged ||= runsAgain;
    if (runsAgain || isStale || call.result === "lost") continue;
    for (const settlement of call.settlements) kept.add(settlement);
  }

  // What was spent stays with the task that spent it.
  const results = checkpoints.flatMap((each) =>
    "operation" in each && kept.has(each) ? { ...each, usage: undefined } : [],
  );
  return [...request, ...results];
}

/** In the order in which they ended. */
function callsOf(checkpoints: readonly Checkpoint[]): Call[] {
  const calls = new Map<string, Call>();
  const notifications = new Set<string>();

  checkpoints.forEach((checkpoint, place) => {
    if (checkpoint.kind === "escalated") notifications.add(`${checkpoint.name}/notify`);
    // A question that is asked again has to be announced again.
    if (!("operation" in checkpoint) || notifications.has(checkpoint.name)) return;

    const stem = HOP_PART.exec(checkpoint.name)?.[1];
    const isDelegation =
      stem !== undefined && (checkpoint.operation === "delegate" || calls.has(`delegate ${stem}`));
    const name = isDelegation ? stem : checkpoint.name;
    const key = `${isDelegation ? "delegate" : checkpoint.operation} ${name}`;
    const settlements = calls.get(key)?.settlements ?? [];
    settlements.push(checkpoint);
    calls.set(key, { name, settlements, place, isDelegation });
  });
  return [...calls.values()].sort((a, b) => a.place - b.place);
}

function resultOf({ settlements, isDelegation }: Call): Result {
  if (!isDelegation) {
    const { kind } = settlements[0] as Settlement;
    if (kind === "secret") return "lost";
    return kind === "error" || kind === "expired" ? "failed" : "succeeded";
  }

  // A hop that had not ended would wait for ever: its mirror reports to the old task.
  const starts = new Set(
    settlements.filter(({ name }) => name.endsWith("/start")).map(({ name }) => name),
  );
  const ends = new Map<string, string>();
  for (const each of settlements) {
    const report = each.kind === "value" && each.value && (JSON.parse(each.value) as Report);
    if (report && report.kind === "ended") ends.set(each.name, report.verdict);
  }
  if (ends.size < starts.size) return "lost";
  return [...ends.values()].includes("completed") ? "succeeded" : "failed";
}

/** The task's own error quotes that of a call which it did not catch. */
function isCause(
  { name, settlements: [first], isDelegation }: Call,
  fatal?: RecordedError,
): boolean {
  if (!fatal) return false;
  if (isDelegation) return fatal.message.includes(`"${name}" was not done`);
  if (first?.kind === "expired") return fatal.message === first.reason;
  return (
    first?.kind === "error" &&
    fatal.message === first.error.message &&
    fatal.stack === first.error.stack
  );
}
