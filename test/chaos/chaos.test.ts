import { describe, expect, onTestFinished, test } from "vitest";
import { query } from "../support/postgres.ts";
import { POSTGRES_URL } from "../support/stores.ts";
import { isEnd } from "./caller.ts";
import { check } from "./checker.ts";
import { FAULTS } from "./faults.ts";
import { runChaos } from "./run.ts";
import { restartedSteps, summarize } from "./summary.ts";

async function chaos(options) {
  const result = await runChaos(options);
  onTestFinished(result.discard);
  return result;
}

/** Makes the database accept a commit from a holder that has been replaced. */
async function breakFencing({ postgres }) {
  const [{ source }] = await query(
    postgres.url,
    "SELECT pg_get_functiondef(oid) AS source FROM pg_proc WHERE proname ~ '^commit_'",
  );
  const fence = 't.version = c."ifVersion"';
  expect(source).toContain(fence);
  await query(postgres.url, source.replace(fence, "true"));
}

/** Ways to falsify one completed job of a sound run, and the rule that must notice each. */
const FORGERIES = [
  ["lost", (job) => job.log.splice(0)],
  ["lost", (job) => job.log.pop()],
  ["stuck", (job) => job.log.pop()],
  ["disagreed", (job) => job.log.push(job.log.at(-1))],
  ["disagreed", (job) => job.told.push({ after: 0, events: job.log.toSpliced(2, 1) })],
  ["disagreed", (job) => (job.told[0].events[0].task.id = "a second task")],
  ["rerun", (_, journal) => journal.push({ ...journal[0], at: Infinity })],
  ["rerun", (_, journal) => journal.push({ ...journal[0], key: "another" })],
  ["rerun", (_, journal) => journal.push({ ...journal[0], what: "finished", token: "another" })],
  ["wrong", (job) => (job.answers.ask1 = "another")],
  ["wrong", (job) => job.stages.flat().at(-1).chunks++],
  ["wrong", (job) => (job.log.find(isEnd).statusUpdate.status.state = "TASK_STATE_FAILED")],
];

describe.skipIf(!POSTGRES_URL)("the chaos run", { timeout: 300_000 }, () => {
  test("a short one keeps every promise, and the checker notices each forgery of it", async () => {
    const result = await chaos({ seed: 1, faults: 8, tasks: 1000 });
    const { jobs, journal } = result.evidence;

    expect(result.violations, summarize(result)).toEqual([]);
    expect(new Set(result.struck)).toEqual(new Set(Object.keys(FAULTS)));
    expect(restartedSteps(journal)).toBeGreaterThan(0);

    const sound = jobs.find((job) => job.answers.ask2 && job.cancelAfter === undefined);
    const itsJournal = journal.filter(({ taskId }) => taskId === sound.taskId);
    for (const [rule, forge] of FORGERIES) {
      const [job, entries] = JSON.parse(JSON.stringify([sound, itsJournal]));
      forge(job, entries);
      const found = check({ jobs: [job], journal: entries, taskCount: 1, deaths: [] });
      expect(
        found.map((each) => each.rule),
        `${forge}`,
      ).toContain(rule);
    }
  });

  test("the checker fails when fencing is broken", async () => {
    const { violations } = await chaos({
      seed: 1,
      faults: 4,
      tasks: 0,
      kinds: ["SIGSTOP"],
      patienceMs: 15_000,
      prepare: breakFencing,
    });

    expect(violations).toContainEqual({
      rule: "rerun",
      detail: expect.stringContaining("finished with two results"),
    });
  });
});
