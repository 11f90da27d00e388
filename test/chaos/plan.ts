/** A job is one task as its callers know it: what they asked and were told. */

import { randomOf } from "./random.ts";

export const several = (count, make) => Array.from({ length: count }, (_, index) => make(index));

const step = (random, longest = 200) => ({ kind: "step", ms: random.between(0, longest) });
const stream = (random) => ({
  kind: "stream",
  ms: random.between(0, 80),
  chunks: random.between(1, 20),
});
const ask = () => ({ kind: "ask" });
/** A few are stored in more than one piece. */
const size = (random) => random.between(2000, random.chance(0.1) ? 1_500_000 : 20_000);
const delegate = (stages, letDown) => ({ kind: "delegate", stages, letDown });
const child = (random) =>
  SHAPES[random.pick(["short", "steps", "streamed", "retried", "file"])](random);
const FOR_EVER = { kind: "sleep", ms: 24 * 60 * 60 * 1000 };

/** Each gives the stages of a task. See agent.mjs. */
const SHAPES = {
  short: () => [],
  steps: (random) =>
    several(random.between(1, 3), () => several(random.between(1, 2), () => step(random))),
  slow: (random) => several(4, () => [step(random, 800)]),
  streamed: (random) => [[stream(random)], [step(random)]],
  questions: (random) => [[step(random)], [ask()], [ask(), stream(random)]],
  // Some are sat out in memory, and some park the task.
  sleeping: (random) => [
    [step(random)],
    [{ kind: "sleep", ms: random.between(50, 2000) }],
    [step(random)],
  ],
  retried: (random) => [
    [{ kind: "flaky", ms: random.between(0, 300), failures: random.between(1, 2) }],
  ],
  file: (random) => [[{ kind: "file", ms: random.between(0, 500), size: size(random) }]],
  upload: (random) => [[step(random, 500)], [{ kind: "upload", size: size(random) }]],
  tree: (random) => TREES[random.pick(Object.keys(TREES))](random),
};

const TREES = {
  fanOut: (random) => [several(random.between(2, 3), () => delegate(child(random)))],
  failover: (random) => [[delegate(child(random), random.pick(["reject", "fail"]))]],
  question(random) {
    const asking = [[delegate([[ask()], [step(random)]])]];
    return random.chance(0.3) ? [[delegate(asking)]] : asking;
  },
  // Only a cancel from the top can end these.
  endless: (random) => [
    [delegate([[step(random)], [{ ...FOR_EVER }]]), delegate([[delegate([[{ ...FOR_EVER }]])]])],
  ],
};

export function planJob(seed, number) {
  const random = randomOf(seed, "job", number);
  const stages = SHAPES[random.pick([...Object.keys(SHAPES), "tree"])](random);
  const isEndless = JSON.stringify(stages).includes(`${FOR_EVER.ms}`);
  const longest = isEndless ? 2000 : 400;
  const cancelAfter = isEndless || random.chance(0.1) ? random.between(0, longest) : undefined;

  return {
    ...planTask(`${number}`, stages, { cancelAfter, answers: {} }),
    firstNode: random.between(0, 2),
    // A blocking send does not give the id that a cancel needs.
    how: random.pick(["immediate", "streaming", ...(isEndless ? [] : ["blocking"])]),
    copies: random.chance(0.2) ? random.between(2, 3) : 1,
    observers: random.chance(0.2) ? random.between(2, 3) : 0,
    posts: random.chance(0.25) ? [] : undefined,
  };
}

/** A delegated task is checked as a job that nobody watched. A tree has one set of `answers`. */
function planTask(path, stages, shared) {
  const operations = stages.flat();
  for (const [index, operation] of operations.entries()) operation.name = operation.kind + index;
  const children = operations
    .filter(({ kind }) => kind === "delegate")
    .map(({ name, stages }) => planTask(`${path}/${name}`, stages, shared));

  // These are set as the job goes. `files` has the hash of each file as it was downloaded.
  const found = { taskId: undefined, told: [], log: [], files: {}, failures: [] };
  return { path, stages, children, ...shared, ...found };
}

export const withDescendants = (jobs) =>
  jobs.flatMap((job) => [job, ...withDescendants(job.children)]);
