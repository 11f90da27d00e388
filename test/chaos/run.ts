import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { countTasks, readLogs } from "./audit.ts";
import { check } from "./checker.ts";
import { Deployment } from "./deployment.ts";
import { FAULTS, strike } from "./faults.ts";
import { planJob, runJob } from "./workload.ts";

const JOBS_A_SECOND = 70;
/** On a machine that cannot keep up, the load backs off. */
const MAX_OPEN_JOBS = 400;

/**
 * Keeps the load on until there have been `faults` faults and at least `tasks` tasks, and then
 * checks the promises. A seed fixes the jobs and the faults, but not how they meet in time.
 */
export async function runChaos({
  seed,
  faults,
  tasks,
  kinds = Object.keys(FAULTS),
  /** How long a job's callers wait for its task to end. */
  patienceMs = 120_000,
  /** Is given the running deployment before the load begins. */
  prepare = async (_deployment) => {},
  onProgress = (_progress) => {},
  signal: interrupted = new AbortController().signal,
}) {
  const deployment = new Deployment();
  const broken = new AbortController();
  const signal = AbortSignal.any([interrupted, broken.signal]);
  const [jobs, struck] = [[], []];

  try {
    await deployment.start();
    await prepare(deployment);
    const urls = deployment.nodes.map(({ url }) => url);

    const onStruck = (kind) => onProgress({ faults: struck.push(kind), tasks: jobs.length });
    const striking = strike(deployment, { seed, count: faults, kinds, signal, onStruck });
    striking.catch((error) => broken.abort(error));

    const open = new Set();
    while (!signal.aborted && (struck.length < faults || jobs.length < tasks)) {
      for (let burst = 0; burst < JOBS_A_SECOND / 10 && open.size < MAX_OPEN_JOBS; burst++) {
        jobs.push(planJob(seed, jobs.length));
        const running = runJob(jobs.at(-1), urls, AbortSignal.timeout(patienceMs));
        open.add(running);
        running.then(() => open.delete(running));
      }
      await sleep(100);
    }
    await striking;
    signal.throwIfAborted();
    await Promise.all(open);

    await readLogs(jobs, urls);
    const deaths = deployment.nodes.flatMap((node) => node.deaths);
    const evidence = {
      jobs,
      deaths,
      journal: deployment.journal(),
      taskCount: await countTasks(urls),
    };
    const violations = check(evidence);
    const discard = () => rmSync(deployment.folder, { recursive: true });
    return { evidence, struck, violations, folder: deployment.folder, discard };
  } finally {
    await deployment.stop();
  }
}
