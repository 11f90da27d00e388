/**
 * Whether `run` is a function of its recorded results. A pass sees a result only once it is
 * committed, so every pass over one task sees the same ones, whatever the steps are made of.
 */

import { contrast, type Finding } from "./findings.ts";
import { type Call, END, hasCall, type Pass } from "./pass.ts";

const MAX_READS: number = 5;

/** Compares each pass over one task with the furthest that came before it. */
export function findDivergence(passes: readonly Pass[]): Finding | undefined {
  let furthest: Pass | undefined;
  for (const pass of passes) {
    const parting = furthest && findParting(furthest, pass);
    if (furthest && parting) {
      return {
        code: "NON_DETERMINISTIC",
        problem: "a replay did not do what run had done with the same recorded results",
        evidence: [
          ...contrast(["at first", tell(parting[0])], ["on replay", tell(parting[1])]),
          ...readsOf([furthest, pass]),
        ],
        fix: 'Get each value that can change (the time, a random number or id, a variable outside run, a file) from a step, as in `await task.step("now", () => Date.now())`. Have a step return what it makes: a replay skips the step, so a variable that it sets stays unset',
      };
    }
    if (pass.calls.length >= (furthest?.calls.length ?? 0)) furthest = pass;
  }
  return undefined;
}

/** Whether two tasks with one input and the same results made different calls, as the first in a process may. */
export function findMemory(first: Pass, second: Pass): Finding | undefined {
  if (first.input !== second.input || first.hasReadIds || second.hasReadIds) return undefined;
  const index = first.calls.findIndex(({ name }, at) => name !== second.calls[at]?.name);
  const [one, other] = [first.calls[index], second.calls[index]];
  const known = ({ settled }: Pass): string =>
    JSON.stringify(settled.filter(({ settledAt = Infinity }) => settledAt <= index));
  const isSwap = hasCall(second, one) && hasCall(first, other);
  if (!one || !other || isSwap || known(first) !== known(second)) return undefined;

  return {
    code: "NON_DETERMINISTIC",
    problem: "two tasks with the same input and the same results did different things",
    evidence: [
      ...contrast(["the first", tell(one)], ["the second", tell(other)]),
      ...readsOf([first, second]),
    ],
    fix: "If run depends on a variable outside it, or on the time or a random number, read that in a step: a restart resets such a variable, and another node never had it",
  };
}

/** Whether operations that both had under way finished in another order. */
export function isReordered(first: Pass, second: Pass): boolean {
  const index = first.settled.findIndex(({ name }, at) => name !== second.settled[at]?.name);
  return hasCall(second, first.settled[index]) && hasCall(first, second.settled[index]);
}

export function readsOf(passes: readonly Pass[]): string[] {
  const reads = new Set(passes.flatMap((pass) => [...pass.reads]));
  return [...reads].slice(0, MAX_READS).map((source) => `read outside a step: ${source}`);
}

/** Either may have been cut short. Branches that run side by side may make their calls in any order. */
function findParting(first: Pass, later: Pass): [Call, Call] | undefined {
  const theirs = new Map(later.calls.map((call) => [call.name, call]));
  const changed = first.calls.find(
    ({ name, content }) => (theirs.get(name)?.content ?? content) !== content,
  );
  const [dropped, added] = [firstExtra(first, later), firstExtra(later, first)];

  if (dropped && added) return [dropped.call, added.call];
  if (dropped?.passedOver) return [dropped.call, dropped.passedOver];
  if (added?.passedOver) return [added.passedOver, added.call];
  return changed && [changed, theirs.get(changed.name) as Call];
}

/** The first call that `other` did not make, and the later one that shows it had gone past there. */
function firstExtra(pass: Pass, other: Pass): { call: Call; passedOver?: Call } | undefined {
  const names = new Set(other.calls.map(({ name }) => name));
  const call = pass.calls.find(({ name }) => !names.has(name));
  if (!call) return undefined;

  const sequels = pass.calls.slice(call.settledAt ?? Infinity);
  const sequel = sequels.find(({ name }) => names.has(name))?.name ?? END;
  return { call, passedOver: other.calls.find(({ name }) => name === sequel) };
}

function tell({ name, content }: Call): string {
  return name === END ? `run ${content}` : `${name} ${content}`.trim();
}
