import { readings } from "../../agent/answer.ts";
import { toInput } from "../../agent/input.ts";
import type { Script } from "../../agent/script.ts";
import { isRecord } from "../../protocol/spelling.ts";
import type { Part } from "../../protocol/types.ts";
import type { Settlement } from "../../tasks/checkpoints.ts";
import type { Child } from "../child.ts";
import type { End, Pause } from "../hop.ts";

interface Asking {
  name: string;
  child: Child;
  pause: Pause;
}

/**
 * Follows several children at once. When all have ended or paused, their questions are asked as
 * one. An answer that is an object keyed by their names gives each its own; any other goes to all.
 */
export async function gather(
  script: Script,
  children: ReadonlyMap<string, Child>,
): Promise<Map<string, End>> {
  const ends = new Map<string, End>();
  const asking = new Map<string, Asking>();

  for (let round = 1; ends.size < children.size; round++) {
    await Promise.all(
      [...children].map(async ([name, child]) => {
        while (!ends.has(name) && !asking.has(name)) {
          const report = await child.next();
          if (report.kind === "ended") ends.set(name, report);
          else if (report.kind !== "paused") continue;
          // A credential is for one agent alone.
          else if (report.operation === "authorize") await child.relay(report);
          else asking.set(name, { name, child, pause: report });
        }
      }),
    );

    // In the order they were named, whichever paused first.
    const waiting = [...children.keys()].flatMap((name) => asking.get(name) ?? []);
    for (const { name } of await askTogether(script, `gather/question-${round}`, waiting, children))
      asking.delete(name);
  }
  return ends;
}

/** Gives those that wait no longer. */
async function askTogether(
  script: Script,
  name: string,
  waiting: readonly Asking[],
  children: ReadonlyMap<string, Child>,
): Promise<readonly Asking[]> {
  if (waiting.length === 0) return [];
  const keys = waiting.map((each) => `"${each.name}": …`).join(", ");
  const prompt: Part[] = [
    ...waiting.flatMap((each) => [{ text: `${each.name} asks:` }, ...each.pause.prompt]),
    ...(waiting.length > 1
      ? [{ text: `Give one answer for all, or one for each as {${keys}}.` }]
      : []),
  ];
  const timeout = Math.min(...waiting.map(({ pause }) => pause.timeout));

  const movedOn = waiting.map((each) => each.child.peek().then(() => [each]));
  const outcome = await Promise.race([
    script.ask({ operation: "ask", name, prompt, timeout }),
    ...movedOn,
  ]);
  if (Array.isArray(outcome)) {
    script.withdraw(name);
    return outcome;
  }

  const answers = split(script, outcome, waiting, children);
  await Promise.all([...answers].map(([{ child }, answer]) => child.answer(answer)));
  return [...answers.keys()];
}

/** One that a keyed answer leaves out is asked again. */
function split(
  script: Script,
  settlement: Settlement,
  waiting: readonly Asking[],
  children: ReadonlyMap<string, Child>,
): Map<Asking, Settlement> {
  const toAll = new Map(waiting.map((each) => [each, settlement]));
  if (settlement.kind !== "answer") return toAll;

  const { message } = settlement;
  const keyed = readings(toInput(message, script.reader)).find(isRecord) ?? {};
  const named = waiting.filter(({ name }) => Object.hasOwn(keyed, name));
  if (!Object.keys(keyed).some((key) => children.has(key))) return toAll;

  return new Map(
    named.map((each) => {
      const own = keyed[each.name];
      const parts = [typeof own === "string" ? { text: own } : { data: own }];
      return [each, { ...settlement, message: { ...message, parts } }];
    }),
  );
}
