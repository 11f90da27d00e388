/** Turning a task's log back into a Task. */

import { taskNotFound } from "../protocol/errors.ts";
import { TaskReducer } from "../protocol/reducer.ts";
import type { Message, Task } from "../protocol/types.ts";
import type { EventRange, StoredEvents } from "../store/log.ts";
import type { TaskRow } from "../store/rows.ts";
import { readCheckpoints } from "./checkpoints.ts";
import type { Environment } from "./core.ts";
import { isArtifactUpdate, type LoggedEvent, loggedEvents, parseEvent } from "./events.ts";
import type { Handler, Past } from "./handler.ts";

/** Room in memory for what is read. */
export interface Allowance {
  /** Gives a promise if the bytes must be waited for. Nothing should be held meanwhile. */
  take(bytes: number): Promise<void> | undefined;
}

export type Reader = Pick<Environment, "store"> & { allowance?: Allowance };

/** A task as of one generation. */
export type TaskAt = Pick<TaskRow, "id" | "generation">;

const READ_BYTES: number = 4 * 1024 * 1024;

/** The events up to the given generation, a stretch at a time. */
export async function* readEvents(
  reader: Reader,
  { id, generation }: TaskAt,
  skipArtifacts: boolean = false,
): AsyncGenerator<LoggedEvent[]> {
  for (let after = 0; after < generation; ) {
    const rows = await readRows(reader, id, { after, maxBytes: READ_BYTES, skipArtifacts });
    const last = rows.at(-1);
    // Either only artifacts are left, or the task was deleted while it was being read.
    if (!last && skipArtifacts && after > 0 && (await reader.store.tasks.get(id))) return;
    if (!last) throw taskNotFound(id);

    yield loggedEvents(rows, after).filter(
      (event) => event.generation <= generation && !(skipArtifacts && isArtifactUpdate(event.json)),
    );
    after = last.generation;
    // A long log must not hold up other requests.
    if (after < generation) await new Promise((resolve) => setImmediate(resolve));
  }
}

async function readRows(
  { store, allowance }: Reader,
  id: string,
  range: EventRange,
): Promise<StoredEvents[]> {
  const rows = await store.log.events(id, range);
  const room = allowance?.take(rows.reduce((bytes, row) => bytes + row.payload.length, 0));
  if (!room) return rows;

  rows.length = 0;
  await room;
  return store.log.events(id, range);
}

export interface Snapshot {
  task: Task;
  /** The size of the events that it was made from. */
  bytes: number;
}

export async function readSnapshot(
  reader: Reader,
  at: TaskAt,
  skipArtifacts: boolean = false,
): Promise<Snapshot> {
  const reducer = new TaskReducer();
  let bytes = 0;
  for await (const events of readEvents(reader, at, skipArtifacts)) {
    for (const event of events) {
      reducer.apply(parseEvent(event));
      bytes += event.json.length;
    }
  }

  const task = reducer.task();
  task.metadata = { ...task.metadata, generation: at.generation };
  return { task, bytes };
}

/** What a {@link Handler} needs to resume a task. It reads no artifact, however many there are. */
export async function readPast(
  environment: Pick<Environment, "store" | "vault">,
  { id, version }: Pick<TaskRow, "id" | "version">,
): Promise<Past> {
  const [rows, checkpoints] = await Promise.all([
    environment.store.log.events(id, { after: 0, maxBytes: 1 }),
    readCheckpoints(environment, id, 0, version),
  ]);

  const [first] = loggedEvents(rows, 0);
  if (!first) throw taskNotFound(id);
  const { task } = parseEvent(first) as { task: Task };
  return { input: task.history?.[0] as Message, checkpoints };
}
