/** What is asked of a stocked store. Each job knows from the stock what the answer must be. */

import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import type { ListTasksRequest, Task } from "longhaul";
import type { Inbox, Overview, TaskCounts, TaskPage } from "../../../src/server/operator/api.ts";
import { call, sending } from "../../harness/calls.ts";
import { openStore } from "../../harness/clones.ts";
import { artifactsOf, type Job, textsOf } from "../../harness/jobs.ts";
import type { Server } from "../../harness/server.ts";
import type { Stock } from "../../harness/stock.ts";
import { shortResult } from "../../servers/work.ts";

const PAGE: number = 50;

export async function reads(server: Server, stock: Stock): Promise<Record<string, Job>> {
  const { ended, parked } = stock;
  const all = ended.length + parked.length;
  const get = async (id?: string): Promise<Task> =>
    (await call(server, { method: "GetTask", params: { id: `${id}` } })).task as Task;
  const { contextId } = await get(ended[ended.length >> 1]);
  const { nextPageToken: pageToken } = await call(server, { method: "ListTasks", params: {} });

  return {
    GetTask: getAny(stock),
    "ListTasks, no filter": list({}, all),
    "ListTasks, second page": list({ pageToken }, all),
    "ListTasks, completed": list({ status: "TASK_STATE_COMPLETED" }, ended.length),
    "ListTasks, awaiting input": list({ status: "TASK_STATE_INPUT_REQUIRED" }, parked.length),
    "ListTasks, one context": list({ contextId }, 1),
    "ListTasks, since a time that half match": listNewerHalf(stock),
    "ListTasks, since a time that all match": list({ statusTimestampAfter: daysOn(-1) }, all),
    "ListTasks, since a time that none match": list({ statusTimestampAfter: daysOn(1) }, 0),
  };
}

export function getAny({ ended, seed }: Pick<Stock, "ended" | "seed">): Job {
  const asked = new Map<string, string>();
  return {
    request(key) {
      const id = ended[randomInt(ended.length)] as string;
      asked.set(key, id);
      return { method: "GetTask", params: { id } };
    },
    check(key, results) {
      assert.equal(results[0]?.task?.id, asked.get(key));
      assert.deepEqual(textsOf(results), [shortResult(seed)]);
      asked.delete(key);
    },
  };
}

/** Uses a parked task up: the answer makes it due, and it is claimed, replayed and completed. */
export function answerAny({ parked }: Stock): Job {
  return {
    request(seed) {
      const [taskId] = parked.splice(randomInt(parked.length), 1);
      return { method: "SendMessage", params: sending(seed, { taskId }) };
    },
    check: (seed, results) =>
      assert.deepEqual(artifactsOf(results)[0]?.[0]?.data, { answers: [seed], sum: 0 }),
  };
}

export function dashboardReads({ url }: Server, { ended, parked }: Stock): Record<string, Job> {
  const read = <Body>(path: string, pick: (body: Body) => unknown, expected: unknown): Job => ({
    request: () => ({ method: "Fetch", params: { url: `${url}/dashboard/api/${path}` } }),
    check: (_, [reply]) => assert.equal(pick(JSON.parse(`${reply?.bytes}`)), expected),
  });
  const completed = ({ agents }: Overview): number =>
    agents.flatMap(({ buckets }) => buckets).reduce((sum, { completed }) => sum + completed, 0);

  return {
    "Dashboard's list": read<TaskPage>("tasks", ({ tasks }) => tasks.length, PAGE),
    "Dashboard's counts": read<TaskCounts>(
      "counts",
      ({ states }) => states.TASK_STATE_COMPLETED,
      ended.length,
    ),
    "Dashboard's inbox": read<Inbox>("inbox", ({ total }) => total, parked.length),
    "Dashboard's overview": read("overview", completed, ended.length),
  };
}

function list(params: ListTasksRequest, total: number): Job {
  return {
    request: () => ({ method: "ListTasks", params }),
    check(_, [{ tasks = [], totalSize } = {}]) {
      assert.equal(totalSize, total);
      assert.equal(new Set(tasks.map(({ id }) => id)).size, Math.min(total, PAGE));
      for (const { status, contextId } of tasks) {
        assert.equal(status.state, params.status ?? status.state);
        assert.equal(contextId, params.contextId ?? contextId);
      }
    },
  };
}

/** Counted in the file, since the time that a copy's log shows is its original's. */
function listNewerHalf({ store, ended }: Stock): Job {
  const db = openStore(store, { readonly: true });
  const numberOf = (query: string, value: unknown): number =>
    db.prepare(query).pluck().get(value) as number;
  const since = numberOf("SELECT status_at FROM tasks WHERE id = ?", ended[ended.length >> 1]);
  const total = numberOf("SELECT count(*) FROM tasks WHERE status_at >= ?", since);
  db.close();
  return list({ statusTimestampAfter: new Date(since).toISOString() }, total);
}

function daysOn(days: number): string {
  return new Date(Date.now() + days * 24 * 60 * 60 * 1000).toISOString();
}
