/** Which of a failed task's checkpoints its retry starts from. */

import type { Report } from "../../delegation/hop.ts";
import { invalidField, ProtocolError } from "../../protocol/errors.ts";
import type { Checkpoint, Operation, RecordedError, Settlement } from "../../tasks/checkpoints.ts";
import type { RetryAction } from "./api.ts";

/** One call in the agent's code. A delegation is many checkpoints, which stand or fall together. */
interface Call {
  name: string;
  settlements: Settlement[];
  /** The place in the log of the last of them. */
  place: number;
  operation: Operation;
}

/** `lost`: it never ended, or its result was a secret, which went when the task did. */
type Result = "succeeded" | "failed" | "lost";

const MOST_NAMES_SHOWN: number = 10;

const HOP_PART: RegExp = /^(.*)\/\d+\/[a-z]+(?:-\d+)?$/s;

/**
 * What succeeded is kept. So is a failure that the task got past, because what followed may have
 * made up for it: a payment that fell back to another provider must not be tried again. The
 * failure that ended the task runs again, as do those with no success after them, and those in
 * `rerun`. What came after one of these, or after a credential, may no longer apply: an answer or
 * an artifact is made again, but a step may have effects, so the operator has to choose.
 */
export function reusable(
  checkpoints: readonly Checkpoint[],
  { rerun = [], reuseRest = false }: RetryAction,
  wasOverdue: boolean,
): Checkpoint[] {
  const request = checkpoints.filter(({ kind }) => kind === "request");
  // A gateway's gathered hops share their questions, so an old answer could meet a new one.
  const isGathered = checkpoints.some(
    (each) => "operation" in each && each.operation === "delegate" && !HOP_PART.test(each.name),
  );
  if (isGathered) return request;

  const calls = callsOf(checkpoints).map((call) => ({ ...call, result: resultOf(call) }));
  const stray = rerun.find((name) => !calls.some((call) => call.name === name));
  if (stray !== undefined) throw invalidField("rerun", `the task has no operation "${stray}"`);

  const fatal = checkpoints.findLast((each) => each.kind === "failure")?.error;
  const cause = calls.findLast((call) => call.result === "failed" && isCause(call, fatal));
  // An artifact only tells of a failure: it does not make up for one.
  const work = calls.filter(({ operation }) => operation !== "artifact");
  const lastSuccess = work.findLast(({ result }) => result === "succeeded")?.place ?? -1;
  // A step that lost a race leaves no record, but then the task ended straight after the sleep.
  const last = work.at(-1);
  const timeLimit = last?.operation === "sleep" && !wasOverdue && !reuseRest ? last : undefined;

  const kept = new Set<Checkpoint>();
  const doubtful: Call[] = [];
  let fork: Call | undefined;

  for (const call of calls) {
    const { name, operation, result, place, settlements } = call;
    const runsAgain =
      rerun.includes(name) ||
      call === cause ||
      call === timeLimit ||
      (result === "failed" && place > lastSuccess) ||
      (result === "lost" && operation === "authorize");
    if (runsAgain) fork ??= call;
    if (runsAgain || result === "lost") continue;

    const hasEffects = operation === "step" || operation === "delegate";
    if (fork && !hasEffects && (operation === "artifact" || settlements[0]?.kind === "answer"))
      continue;
    if (fork && hasEffects && result === "succeeded") doubtful.push(call);
    for (const settlement of settlements) kept.add(settlement);
  }

  if (!reuseRest) {
    if (fork && doubtful.length > 0) throw inDoubt(fork, doubtful);
    const isUnchanged = !fork && work.length > 0 && work.every(({ result }) => result !== "lost");
    if (isUnchanged && !wasOverdue) throw futile(work.filter(({ result }) => result === "failed"));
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
    const operation = isDelegation ? "delegate" : checkpoint.operation;
    const key = `${operation} ${name}`;
    const settlements = calls.get(key)?.settlements ?? [];
    settlements.push(checkpoint);
    calls.set(key, { name, settlements, place, operation });
  });
  return [...calls.values()].sort((a, b) => a.place - b.place);
}

function resultOf({ settlements, operation }: Call): Result {
  if (operation !== "delegate") {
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

/** The task's own error quotes that of a call which it did not catch, or gives it as a cause. */
function isCause({ name, settlements: [first], operation }: Call, fatal?: RecordedError): boolean {
  if (!fatal) return false;
  const chain = `${fatal.message}\n${fatal.stack ?? ""}`;
  if (operation === "delegate") return chain.includes(`"${name}" was not done`);
  if (first?.kind === "expired") return chain.includes(first.reason);
  if (first?.kind !== "error") return false;
  const { message, stack } = first.error;
  return stack ? chain.includes(stack) : fatal.message === message;
}

function inDoubt(fork: Call, doubtful: readonly Call[]): ProtocolError {
  return new ProtocolError(
    "INVALID_PARAMS",
    `"${fork.name}" would run again, and what succeeded after it may rest on it or have undone earlier work: ${listed(doubtful)}`,
    {
      hint: "Name in rerun (--rerun) each that must not be reused, and any step that it undid. If the rest still hold, set reuseRest (--reuse-rest)",
    },
  );
}

function futile(failures: readonly Call[]): ProtocolError {
  const passed = failures.length > 0 ? `. The task went on after ${listed(failures)} failed` : "";
  return new ProtocolError("INVALID_PARAMS", `No recorded operation would run again${passed}`, {
    hint: "Name in rerun (--rerun) what should. If the cause lay outside them, set reuseRest (--reuse-rest)",
  });
}

function listed(calls: readonly Call[]): string {
  const names = calls.slice(0, MOST_NAMES_SHOWN).map(({ name }) => `"${name}"`);
  const more = calls.length - names.length;
  return names.join(", ") + (more > 0 ? ` and ${more} more` : "");
}
