import { describe, expect, onTestFinished, test } from "vitest";
import { query } from "../support/postgres.ts";
import { POSTGRES_URL } from "../support/stores.ts";
import { isEnd, numberOf } from "./caller.ts";
import { check } from "./checker.ts";
import { DEPLOYMENTS } from "./deployment.ts";
import { kindsFor } from "./faults.ts";
import { withDescendants } from "./plan.ts";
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

const has = (kind) => (job) => job.stages.flat().some((operation) => operation.kind === kind);
const ran = (journal) => journal.find(({ what }) => what === "ran");
const last = (job) => job.stages.flat().at(-1);

/** Kinds of completed job, with ways to falsify the evidence and the rule that must notice each. */
const FORGERIES = [
  [
    (job) => has("ask")(job) && has("stream")(job),
    ["lost", ({ job }) => job.log.splice(0)],
    ["lost", ({ job }) => job.log.pop()],
    ["lost", ({ listed }) => listed.splice(0)],
    ["stuck", ({ job }) => job.log.pop()],
    ["stuck", ({ live }) => live.push("a mirror")],
    ["disagreed", ({ job }) => job.log.push(job.log.at(-1))],
    ["disagreed", ({ job }) => job.told.push({ after: 0, events: job.log.toSpliced(2, 1) })],
    ["disagreed", ({ job }) => (job.told[0].events[0].task.id = "a second task")],
    ["rerun", ({ journal }) => journal.push({ ...ran(journal), at: Infinity })],
    ["rerun", ({ journal }) => journal.push({ ...ran(journal), key: "another" })],
    ["rerun", ({ journal }) => journal.push({ ...ran(journal), what: "finished", token: "other" })],
    ["wrong", ({ job }) => (job.answers[`${job.path}/ask1`] = "another")],
    ["wrong", ({ job }) => last(job).chunks++],
    ["wrong", ({ job }) => (job.log.find(isEnd).statusUpdate.status.state = "TASK_STATE_FAILED")],
    ["wrong", ({ job, journal }) => journal.push({ taskId: job.taskId, what: "began" })],
  ],
  [
    (job) => job.posts?.length > 3,
    ["undelivered", ({ job }) => job.posts.reverse()],
    ["undelivered", ({ job }) => (job.posts = job.posts.filter((post) => !isEnd(post)))],
    ["undelivered", ({ job }) => (job.posts = job.posts.filter((post) => numberOf(post) !== 2))],
    ["undelivered", ({ job }) => (job.posts[0].task.contextId = "another")],
  ],
  [has("file"), ["wrong", ({ job }) => last(job).size++]],
  [has("flaky"), ["wrong", ({ job }) => last(job).failures++]],
  [
    has("delegate"),
    ["stuck", ({ job }) => job.children[0].log.pop()],
    ["wrong", ({ job }) => job.children[0].log.splice(0)],
    ["wrong", ({ job, listed }) => listed.push({ path: job.children[0].path })],
  ],
];

function expectForgeriesNoticed({ jobs, journal, listed }) {
  for (const [suits, ...forgeries] of FORGERIES) {
    const sound = jobs.find((job) => job.cancelAfter === undefined && suits(job));
    const ids = new Set(withDescendants([sound]).map(({ taskId }) => taskId));
    const entries = journal.filter(({ taskId }) => ids.has(taskId));
    const original = JSON.stringify({ job: sound, journal: entries, listed, live: [], deaths: [] });

    const rulesBrokenBy = (forge) => {
      const evidence = JSON.parse(original);
      forge(evidence);
      return check({ ...evidence, jobs: [evidence.job] }).map(({ rule }) => rule);
    };
    expect(rulesBrokenBy(() => {})).toEqual([]);
    for (const [rule, forge] of forgeries) expect(rulesBrokenBy(forge), `${forge}`).toContain(rule);
  }
}

describe.skipIf(!POSTGRES_URL)("the chaos run", { timeout: 300_000 }, () => {
  test("a short one keeps every promise on each store, and the checker notices each forgery", async () => {
    const results = await Promise.all(
      Object.keys(DEPLOYMENTS).map((store) =>
        chaos({ store, seed: 1, faults: kindsFor(store).length, rate: 6 }),
      ),
    );

    for (const result of results) {
      const { store, struck, violations, evidence } = result;
      expect(violations, summarize([result])).toEqual([]);
      expect(new Set(struck.map(({ kind }) => kind))).toEqual(new Set(kindsFor(store)));
      expect(restartedSteps(evidence.journal)).toBeGreaterThan(0);
      expectForgeriesNoticed(evidence);
    }
  });

  test("the checker fails when fencing is broken", async () => {
    const { violations } = await chaos({
      seed: 1,
      faults: 4,
      store: "postgres",
      rate: 20,
      kinds: ["SIGSTOP"],
      patienceMs: 5000,
      prepare: breakFencing,
    });

    expect(violations).toContainEqual({
      rule: "rerun",
      detail: expect.stringContaining("finished with two results"),
    });
  });
});
