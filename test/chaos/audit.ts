/** Reads what the nodes say once the faults are over. The checker holds the jobs against it. */

import { Caller } from "./caller.ts";

const AT_ONCE = 16;
const PATIENCE_MS = 30_000;

/** Gives each job a `log`, from one node, and adds another node's snapshot to what it was told. */
export async function readLogs(jobs, urls) {
  const remaining = jobs.filter((job) => job.taskId).values();
  const reader = async () => {
    for (const job of remaining)
      await readLog(job, urls).catch(({ message }) => job.failures.push(message));
  };
  await Promise.all(Array.from({ length: AT_ONCE }, reader));
}

async function readLog(job, urls) {
  const caller = new Caller(urls, job.number, job.told, AbortSignal.timeout(PATIENCE_MS));
  const [{ task }] = await caller.call("GetTask", { id: job.taskId });
  job.log = await caller.replay(job.taskId, task.metadata.generation);
}

export async function countTasks(urls) {
  const caller = new Caller(urls, 0, [], AbortSignal.timeout(PATIENCE_MS));
  const [{ totalSize }] = await caller.call("ListTasks", { pageSize: 1 });
  return totalSize;
}
