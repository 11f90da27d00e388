import { statusOf } from "./caller.ts";
import { distinct, groupBy, RULES } from "./checker.ts";
import { withDescendants } from "./plan.ts";

const SHOWN = 20;

const tally = (names) =>
  [...groupBy(names.toSorted(), (name) => name)]
    .map(([name, group]) => `${group.length} ${name}`)
    .join(", ");

const sum = (items, numberOf) => items.reduce((total, item) => total + numberOf(item), 0);

const runsIn = (journal) => journal.filter(({ what }) => what === "ran");

/** How often a step was cut short and begun again. If never, the faults hit nothing. */
export function restartedSteps(journal) {
  const runs = runsIn(journal);
  return runs.length - new Set(runs.map(({ key, attempt }) => `${key} ${attempt}`)).size;
}

/** How many tasks were resumed by other code than had begun them. */
export function upgradedTasks(journal) {
  const tasks = [...groupBy(journal, ({ taskId }) => taskId).values()];
  return tasks.filter((entries) => distinct(entries, "release") > 1).length;
}

const endOf = ({ log }) =>
  statusOf(log.findLast(statusOf) ?? {})
    ?.state.slice(11)
    .toLowerCase();

export function summarize(results) {
  const struck = results.flatMap((result) => result.struck);
  const violations = results.flatMap(({ store, violations }) =>
    violations.map((violation) => ({ ...violation, store })),
  );
  const jobs = results.flatMap(({ evidence }) => evidence.jobs);
  const journal = results.flatMap(({ evidence }) => evidence.journal);
  const tasks = withDescendants(jobs).filter((job) => job.taskId);
  const told = tasks.flatMap((job) => job.told);

  const perStore = [...groupBy(results, ({ store }) => store)].map(([store, runs]) => {
    const kinds = runs.flatMap((run) => run.struck).map(({ kind }) => `× ${kind}`);
    return `${store.padEnd(12)}${kinds.length} faults: ${tally(kinds)}`;
  });
  const hits = struck.filter(({ running }) => running > 0).length;
  const notes = tally(struck.map(({ note }) => note).filter(Boolean));
  const broken = (rule) => `${violations.filter((each) => each.rule === rule).length} ${rule}`;

  return [
    ...perStore,
    `aim         ${hits} of ${struck.length} faults struck a running step${notes && `; ${notes}`}`,
    `struck      ${sum(struck, (each) => each.running)} tasks in a step, of ${sum(struck, (each) => each.inFlight)} in flight`,
    `tasks       ${tasks.length}, of which ${tasks.length - jobs.length} delegated: ${tally(tasks.map(endOf))}`,
    `step runs   ${runsIn(journal).length}, of which ${restartedSteps(journal)} began a step that had been cut short`,
    `upgrades    ${upgradedTasks(journal)} tasks were resumed by another release`,
    `checked     ${sum(told, ({ events }) => events.length)} events and snapshots, ${sum(jobs, ({ posts = [] }) => posts.length)} webhook posts, ${sum(tasks, ({ files }) => Object.keys(files).length)} files`,
    `violations  ${Object.keys(RULES).map(broken).join(", ")}`,
    ...violations
      .slice(0, SHOWN)
      .map(({ store, rule, detail }) => `  ${rule} on ${store}: ${detail}`),
  ].join("\n");
}
