import { invalidField } from "../../protocol/errors.ts";
import type { TaskState } from "../../protocol/types.ts";
import type { EndedGroup } from "../../store/statistics.ts";
import type { Environment } from "../../tasks/core.ts";
import type { Bucket, Overview } from "./api.ts";
import type { OverviewRequest } from "./requests.ts";

const DAY_MS: number = 24 * 60 * 60 * 1000;

/** Throughput, latency, failures and cost of each agent that ended a task in the period. */
export async function readOverview(
  { store, clock }: Environment,
  request: OverviewRequest,
): Promise<Overview> {
  const { until = clock.now() + 1, since = Math.max(until - DAY_MS, 0) } = request;
  if (since >= until) throw invalidField("since", "must be before until");
  const bucketMs = Math.ceil((until - since) / request.buckets);
  const length = Math.ceil((until - since) / bucketMs);

  const agents = new Map<string, EndedGroup[][]>();
  for (const group of await store.statistics.ended({ since, until, bucketMs })) {
    const buckets = agents.get(group.agent) ?? Array.from({ length }, (): EndedGroup[] => []);
    agents.set(group.agent, buckets);
    buckets[group.bucket]?.push(group);
  }

  const series = Array.from(agents, ([agent, buckets]) => ({
    agent,
    buckets: buckets.map((groups, index) => bucketOf(since + index * bucketMs, groups)),
  }));
  return { since, until, bucketMs, agents: series.sort((a, b) => a.agent.localeCompare(b.agent)) };
}

function bucketOf(at: number, groups: readonly EndedGroup[]): Bucket {
  const sum = (field: "tasks" | "totalMs" | "cost", state?: TaskState): number =>
    groups.reduce(
      (total, group) => total + (state && group.state !== state ? 0 : (group[field] ?? 0)),
      0,
    );
  const isEmpty = groups.length === 0;

  return {
    at,
    completed: sum("tasks", "TASK_STATE_COMPLETED"),
    failed: sum("tasks", "TASK_STATE_FAILED") + sum("tasks", "TASK_STATE_REJECTED"),
    canceled: sum("tasks", "TASK_STATE_CANCELED"),
    meanMs: isEmpty ? undefined : Math.round(sum("totalMs") / sum("tasks")),
    maxMs: isEmpty ? undefined : Math.max(...groups.map(({ maxMs }) => maxMs)),
    cost: groups.some(({ cost }) => cost !== null) ? sum("cost") : undefined,
  };
}
