import { invalidField, type ProtocolError } from "../protocol/errors.ts";
import { limitHistory } from "../protocol/reducer.ts";
import type { ListTasksRequest, ListTasksResponse, Task } from "../protocol/types.ts";
import type { Position, Scope, TaskFilter } from "../store/tasks.ts";
import { type Reader, readSnapshot, type Snapshot, type TaskAt } from "./reading.ts";

const DEFAULT_PAGE_SIZE: number = 50;
const MAX_PAGE_SIZE: number = 100;
/** A page of large tasks ends early, with a token, once it holds this much: parsing more would hold up other requests. */
const MAX_PAGE_BYTES: number = 4 * 1024 * 1024;
const READ_AT_ONCE: number = 5;

/**
 * One page of a caller's tasks, newest status first. With no scope, the caller may list nothing.
 * One who cannot ask for the next page is refused a page that would end early.
 */
export async function listTasks(
  reader: Reader,
  scope: Scope | undefined,
  request: ListTasksRequest,
  canTurnPages: boolean = true,
): Promise<ListTasksResponse> {
  const pageSize = Math.min(request.pageSize || DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE);
  const after = request.pageToken ? readPageToken(request.pageToken) : undefined;
  if (!scope) return { tasks: [], nextPageToken: "", pageSize, totalSize: 0 };

  const { contextId, status, statusTimestampAfter: since, includeArtifacts } = request;
  const filter: TaskFilter = {
    ...scope,
    contextId,
    state: status === "TASK_STATE_UNSPECIFIED" ? undefined : status,
    statusSince: since === undefined ? undefined : Date.parse(since),
  };
  const { tasks: queries } = reader.store;
  const [rows, totalSize] = await Promise.all([
    queries.page(filter, pageSize + 1, after),
    queries.count(filter),
  ]);

  const tasks: Task[] = [];
  let passed = 0;
  let bytes = 0;
  for await (const snapshot of snapshotsOf(reader, rows.slice(0, pageSize), !includeArtifacts)) {
    passed++;
    if (!snapshot) continue;
    if (includeArtifacts) snapshot.task.artifacts ??= [];
    tasks.push(limitHistory(snapshot.task, request.historyLength));
    bytes += snapshot.bytes;
    if (bytes >= MAX_PAGE_BYTES) break;
  }

  if (!canTurnPages && passed < Math.min(rows.length, pageSize)) {
    const problem = `is too large for these tasks, since a list ends at 4 MiB. Ask with pageSize=${passed}, or page with A2A 1.0`;
    throw invalidField("pageSize", problem);
  }
  const last = rows.length > passed ? rows[passed - 1] : undefined;
  return { tasks, nextPageToken: last ? pageToken(last) : "", pageSize, totalSize };
}

/** Undefined for a task that retention has removed since its row was read. */
async function* snapshotsOf(
  reader: Reader,
  rows: TaskAt[],
  skipArtifacts: boolean,
): AsyncGenerator<Snapshot | undefined> {
  const read = (row: TaskAt): Promise<Snapshot | undefined> =>
    readSnapshot(reader, row, skipArtifacts).catch((error: ProtocolError) =>
      error.code === "TASK_NOT_FOUND" ? undefined : Promise.reject(error),
    );
  // Several at once only after small ones, or most would be read for a page that is full.
  for (let count = 1; rows.length > 0; ) {
    const snapshots = await Promise.all(rows.splice(0, count).map(read));
    yield* snapshots;
    const areLarge = snapshots.some((each) => each && each.bytes > MAX_PAGE_BYTES / READ_AT_ONCE);
    count = areLarge ? 1 : READ_AT_ONCE;
  }
}

export function pageToken({ statusAt, id }: Position): string {
  return Buffer.from(`${statusAt} ${id}`).toString("base64url");
}

function readPageToken(token: string): Position {
  const [, time, id] =
    /^(\d{1,15}) ([\w-]+)$/.exec(Buffer.from(token, "base64url").toString()) ?? [];
  const position = { statusAt: Number(time), id: id ?? "" };
  if (id && pageToken(position) === token) return position;
  throw invalidField("pageToken", "is not a token that ListTasks returned");
}
