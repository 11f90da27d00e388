/** Turning the stretch of a log that a webhook is owed into posts. */

import { FOLLOWS_KEY } from "../protocol/extensions.ts";
import { TaskReducer } from "../protocol/reducer.ts";
import type { Artifact, TaskArtifactUpdateEvent } from "../protocol/types.ts";
import type { WebhookRow } from "../store/rows.ts";
import type { Environment } from "../tasks/core.ts";
import { isArtifactUpdate, type LoggedEvent, loggedEvents, parseEvent } from "../tasks/events.ts";

type Reader = Pick<Environment, "store">;
type Place = Pick<WebhookRow, "taskId" | "delivered" | "horizon">;

/** Under the 100 kB that Express takes by default. A larger chunk goes by itself. */
const MAX_JOINED_BYTES: number = 64 * 1024;
const READ_BYTES: number = 256 * 1024;

/** Events that go as one post: any one event, or consecutive chunks of one artifact. */
interface Run {
  last: LoggedEvent;
  chunks: TaskArtifactUpdateEvent[];
  bytes: number;
}

/**
 * The posts that take a webhook to its horizon. They depend on nothing but the log and the place,
 * so a post that is repeated holds the same events as before, and a receiver can drop it whole.
 * If `kept` is given, no other artifact is sent.
 */
export async function* readPosts(
  reader: Reader,
  place: Place,
  kept?: ReadonlySet<string>,
): AsyncGenerator<LoggedEvent, void> {
  let follows = place.delivered;
  for await (const run of readRuns(reader, place)) {
    const [chunk] = run.chunks;
    if (chunk && kept && !kept.has(chunk.artifact.artifactId)) continue;

    yield run.last.generation === follows + 1 ? run.last : standIn(run, follows);
    follows = run.last.generation;
    if (follows >= place.horizon) return;
  }
}

async function* readRuns({ store }: Reader, place: Place): AsyncGenerator<Run> {
  let run: Run | undefined;
  for (let after = place.delivered; ; ) {
    const rows = await store.log.events(place.taskId, { after, maxBytes: READ_BYTES });
    if (rows.length === 0) return;

    for (const event of loggedEvents(rows, after)) {
      const chunk = chunkOf(event);
      const bytes = Buffer.byteLength(event.json);
      if (run && !continues(run, chunk, bytes)) {
        yield run;
        run = undefined;
      }

      run ??= { last: event, chunks: [], bytes: 0 };
      run.last = event;
      run.bytes += bytes;
      if (chunk) run.chunks.push(chunk);
      after = event.generation;

      if (!chunk || chunk.lastChunk || after >= place.horizon) {
        yield run;
        run = undefined;
      }
    }
  }
}

function chunkOf(event: LoggedEvent): TaskArtifactUpdateEvent | undefined {
  if (!isArtifactUpdate(event.json)) return undefined;
  return (parseEvent(event) as { artifactUpdate: TaskArtifactUpdateEvent }).artifactUpdate;
}

function continues(run: Run, chunk: TaskArtifactUpdateEvent | undefined, bytes: number): boolean {
  return (
    chunk?.append === true &&
    chunk.artifact.artifactId === run.chunks[0]?.artifact.artifactId &&
    run.bytes + bytes <= MAX_JOINED_BYTES
  );
}

/** One update that does what the whole run does, and says which generation it follows. */
function standIn({ last, chunks }: Run, follows: number): LoggedEvent {
  const event = chunks.length > 1 ? { artifactUpdate: joined(chunks) } : parseEvent(last);
  for (const update of Object.values(event)) update.metadata[FOLLOWS_KEY] = follows;
  return { ...last, json: JSON.stringify(event) };
}

function joined(chunks: readonly TaskArtifactUpdateEvent[]): TaskArtifactUpdateEvent {
  const reducer = new TaskReducer();
  for (const artifactUpdate of chunks) reducer.apply({ artifactUpdate });
  const [artifact] = reducer.task().artifacts as [Artifact];

  const last = chunks.at(-1) as TaskArtifactUpdateEvent;
  // The reducer has dropped `incomplete: false`, which the receiver's own has yet to see.
  if (last.artifact.metadata)
    artifact.metadata = { ...artifact.metadata, ...last.artifact.metadata };
  return { ...last, artifact, append: chunks[0]?.append };
}
