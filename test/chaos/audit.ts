/** Reads what the nodes say once the faults are over. The checker holds the jobs against it. */

import { setTimeout as sleep } from "node:timers/promises";
import { hashOf } from "./bytes.mjs";
import { Caller, isEnd } from "./caller.ts";
import { withDescendants } from "./plan.ts";

const AT_ONCE = 8;
const PATIENCE_MS = 30_000;

const callerOf = (urls, first, told) =>
  new Caller(urls, first, told, AbortSignal.timeout(PATIENCE_MS));

/** Fills in the jobs' logs and files, and gives all that the checker needs. */
export async function audit(deployment, jobs, patienceMs) {
  const { urls, nodes, journal } = deployment;
  const giveUpAt = Date.now() + patienceMs;
  // Cancels are still going down their trees, and posts are still going out.
  const isOwedPosts = ({ posts }) => posts && !posts.some(isEnd);
  while (Date.now() < giveUpAt && ((await deployment.liveTasks())[0] || jobs.some(isOwedPosts)))
    await sleep(200);

  const live = await deployment.liveTasks();
  const listed = await listTasks(urls);
  const ids = new Map(listed.map(({ path, id }) => [path, id]));
  for (const child of withDescendants(jobs.flatMap((job) => job.children)))
    child.taskId = ids.get(child.path);

  const remaining = withDescendants(jobs)
    .filter((job) => job.taskId)
    .entries();
  const reader = async () => {
    for (const [index, job] of remaining) {
      const caller = callerOf(urls, index, job.told);
      await readTask(job, caller).catch(({ message }) => job.failures.push(message));
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, reader));
  return { jobs, journal, listed, live, deaths: nodes.flatMap((node) => node.deaths) };
}

/** The log comes from one node, and another's snapshot is added to what the job was told. */
async function readTask(job, caller) {
  const [{ task }] = await caller.call("GetTask", { id: job.taskId });
  job.log = await caller.replay(job.taskId, task.metadata.generation);
  for (const [id, link] of caller.links)
    job.files[id] = hashOf(Buffer.from(await (await fetch(link)).arrayBuffer()));
}

async function listTasks(urls) {
  const listed = [];
  let pageToken;
  do {
    const [page] = await callerOf(urls, 0, []).call("ListTasks", { pageSize: 100, pageToken });
    for (const { id, history } of page.tasks)
      listed.push({ id, path: history[0].parts[0].data.path });
    pageToken = page.nextPageToken;
  } while (pageToken);
  return listed;
}
