import { statusOf } from "./caller.ts";
import { groupBy, RULES } from "./checker.ts";

const SHOWN = 20;

const tally = (items, keyOf) =>
  [...groupBy(items, keyOf)].map(([key, group]) => `${group.length} ${key}`).join(", ");

/** How often a step was cut short and begun again. If never, the faults hit nothing. */
export function restartedSteps(journal) {
  const runs = journal.filter(({ what }) => what === "ran");
  return runs.length - new Set(runs.map(({ key }) => key)).size;
}

export function summarize({ evidence: { jobs, journal }, struck, violations }) {
  const told = jobs.flatMap((job) => job.told);
  const events = told.reduce((sum, { events }) => sum + events.length, 0);
  const runs = journal.filter(({ what }) => what === "ran").length;
  const endOf = ({ log }) =>
    statusOf(log.findLast(statusOf) ?? {})
      ?.state.slice(11)
      .toLowerCase();
  const broken = (rule) => `${violations.filter((each) => each.rule === rule).length} ${rule}`;

  return [
    `faults      ${struck.length}: ${tally(struck.toSorted(), (kind) => `× ${kind}`)}`,
    `tasks       ${jobs.length}: ${tally(jobs, endOf)}`,
    `step runs   ${runs}, of which ${restartedSteps(journal)} began a step that had been cut short`,
    `checked     ${events} events and snapshots, from ${told.length} replies and streams`,
    `violations  ${Object.keys(RULES).map(broken).join(", ")}`,
    ...violations.slice(0, SHOWN).map(({ rule, detail }) => `  ${rule}: ${detail}`),
  ].join("\n");
}
