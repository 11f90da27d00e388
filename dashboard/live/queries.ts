/** What the views read. The first word of a key tells the `Feed` which changes outdate it. */

import {
  keepPreviousData,
  type UseQueryResult,
  useInfiniteQuery,
  useQuery,
} from "@tanstack/react-query";
import { useContext } from "react";
import { TaskReducer } from "../../src/protocol/reducer.ts";
import type { Task } from "../../src/protocol/types.ts";
import type {
  AgentList,
  AgentSummary,
  EventPage,
  Overview,
  TaskCounts,
  TaskDetail,
  TaskQuery,
  TreeNode,
} from "../../src/server/operator/api.ts";
import { ClockSkew } from "../ui/time.tsx";
import { FeedStart } from "./feed.ts";
import { get, taskPath } from "./http.ts";

/** Links to large files last an hour. */
const SNAPSHOT_LIFE: number = 1_200_000;

export function useAgents(): UseQueryResult<AgentSummary[]> {
  return useQuery({
    queryKey: ["agents"],
    queryFn: async () => (await get<AgentList>("agents")).agents,
  });
}

/** A filter with a `period` in place of `since`, which moves with the clock. */
export type Filter = TaskQuery & { period?: number };

function queryOf({ period, ...query }: Filter, skew: number): TaskQuery {
  return period ? { ...query, since: Date.now() + skew - period } : query;
}

export interface Pages<Page> {
  data: Page[] | undefined;
  error: Error | null;
  /** Absent on the last page. */
  readMore: (() => void) | undefined;
}

/** A refresh starts again from the first page, so a task that moved between pages is not missed. */
export function usePages<Page extends { next?: string }>(
  path: string,
  filter: Filter,
): Pages<Page> {
  const skew = useContext(ClockSkew);
  const { data, error, hasNextPage, isFetching, fetchNextPage } = useInfiniteQuery({
    queryKey: ["list", path, filter],
    queryFn: ({ pageParam }) => get<Page>(path, { ...queryOf(filter, skew), cursor: pageParam }),
    initialPageParam: "",
    getNextPageParam: (page) => page.next,
    placeholderData: keepPreviousData,
  });
  const readMore = (): void => void (isFetching || fetchNextPage());
  return { data: data?.pages, error, readMore: hasNextPage ? readMore : undefined };
}

export function useCounts(filter: Filter): UseQueryResult<TaskCounts> {
  const skew = useContext(ClockSkew);
  return useQuery({
    queryKey: ["list", "counts", filter],
    queryFn: () => get<TaskCounts>("counts", queryOf(filter, skew)),
    placeholderData: keepPreviousData,
  });
}

export function useOverview(period: number): UseQueryResult<Overview> {
  const skew = useContext(ClockSkew);
  return useQuery({
    queryKey: ["list", "overview", period],
    queryFn: () => get<Overview>("overview", queryOf({ period }, skew)),
    placeholderData: keepPreviousData,
    meta: { rest: 5000 },
  });
}

/** All that is known about a task, but for its artifacts. */
export function useDetail(id: string): UseQueryResult<TaskDetail> {
  return useQuery({
    queryKey: ["task", id, "detail"],
    queryFn: () => get<TaskDetail>(taskPath(id), { artifacts: false }),
    // The feed does not tell of webhook tries.
    refetchInterval: ({ state }) =>
      state.data?.webhooks.some((hook) => /delivering|retrying/.test(hook.state)) ? 1500 : 30_000,
  });
}

export interface Followed {
  task: Task;
  generation: number;
  /** When the snapshot under it was asked for. */
  baseAt: number;
}

/** A snapshot, and then only the events after it, folded by the reducer that the server uses. */
export function useFollowed(id: string): UseQueryResult<Followed> {
  const start = useContext(FeedStart);
  return useQuery({
    queryKey: ["task", id, "followed"],
    async queryFn({ client, queryKey }): Promise<Followed> {
      const known = client.getQueryData<Followed>(queryKey);
      const now = Date.now();
      const isSound = known && known.baseAt > Math.max(start.at, now - SNAPSHOT_LIFE);
      const advanced = isSound && (await advance(known));
      if (advanced) return advanced;

      const { task, generation } = await get<TaskDetail>(taskPath(id));
      return { task, generation, baseAt: now };
    },
    structuralSharing: false,
    gcTime: 0,
    meta: { rest: 80 },
  });
}

/** Nothing if the log cannot bring it up to date in one read: a snapshot is then the shorter way. */
async function advance(known: Followed): Promise<Followed | undefined> {
  const page = await readEvents(known.task.id, known.generation).catch(() => undefined);
  if (!page || page.hasMore || page.generation !== known.generation + page.events.length) return;
  if (page.events.length === 0) return known;

  const reducer = new TaskReducer();
  for (const event of [{ task: known.task }, ...page.events]) reducer.apply(event);
  return { ...known, task: reducer.task(), generation: page.generation };
}

function readEvents(id: string, after: number): Promise<EventPage> {
  return get(taskPath(id, "events"), { after });
}

export function useEvents(id: string, after: number): UseQueryResult<EventPage> {
  return useQuery({
    queryKey: ["task", id, "events", after],
    queryFn: () => readEvents(id, after),
    gcTime: 0,
    meta: { rest: 1000 },
  });
}

export function useTree(id: string): UseQueryResult<TreeNode> {
  return useQuery({
    queryKey: ["tree", id],
    queryFn: () => get<TreeNode>(taskPath(id, "tree")),
    meta: { rest: 1000 },
  });
}
