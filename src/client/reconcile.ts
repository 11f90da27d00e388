/** Working out, from a snapshot, the events that were missed. */

import { DISCARD_KEY } from "../protocol/extensions.ts";
import { canonicalJson } from "../protocol/json.ts";
import { isIncomplete } from "../protocol/reducer.ts";
import { isInterrupted, isTerminal } from "../protocol/states.ts";
import type { Artifact, Part, Task, TaskEvent, TaskStatus } from "../protocol/types.ts";

const SIGNATURE: RegExp = /^([\w-]+-)?(sig|signature|expires?|exp)=/i;
/** What else may change when S3, Google Cloud Storage, CloudFront or Azure signs a URL again. */
const SIGNING_TERMS: RegExp =
  /^(x-(amz|goog)-[\w-]+|awsaccesskeyid|googleaccessid|key-pair-id|policy|s[te]|sk[te])=/i;

/**
 * The events that bring one who has `seen` a task up to `now`, in the order of a stream. Content
 * comes only in artifact updates: an append where it carries on from what was seen, and otherwise
 * a replacement.
 */
export function missedEvents(seen: Task | undefined, now: Task): TaskEvent[] {
  if (!seen) {
    const opening = openingOf(now);
    return [{ task: opening }, ...missedEvents(opening, now)];
  }

  const ids = { taskId: now.id, contextId: now.contextId };
  const unmatched = new Map(seen.artifacts?.map((each) => [each.artifactId, each]));
  const events: TaskEvent[] = [];
  for (const artifact of now.artifacts ?? []) {
    const change = changeOf(unmatched.get(artifact.artifactId), artifact);
    unmatched.delete(artifact.artifactId);
    if (change) events.push({ artifactUpdate: { ...ids, ...change } });
  }

  if (!isSameStatus(seen.status, now.status)) {
    const discards = [...unmatched.values()].some((each) => isWithheld(each, now));
    const metadata = discards ? { metadata: { [DISCARD_KEY]: true } } : {};
    events.push({ statusUpdate: { ...ids, status: now.status, ...metadata } });
  }
  return events;
}

/** Whether a snapshot that lacks this artifact has withdrawn it, rather than just left it out. */
export function isWithheld(artifact: Artifact, snapshot: Task): boolean {
  return isIncomplete(artifact) && isTerminal(snapshot.status.state);
}

export function isSameStatus(one: TaskStatus, other: TaskStatus): boolean {
  return (
    one.state === other.state &&
    canonicalJson(one.message) === canonicalJson(other.message) &&
    // A question that is asked again in the same words is another question.
    (!isInterrupted(one.state) || one.timestamp === other.timestamp)
  );
}

/** The task before it had artifacts. Nothing may follow a pause or an ending, so those wait. */
function openingOf({ artifacts, ...task }: Task): Task {
  const { state } = task.status;
  if (!artifacts?.length) return task;

  const { generation: _, ...metadata } = task.metadata ?? {};
  const hasStopped = isTerminal(state) || isInterrupted(state);
  return { ...task, metadata, status: hasStopped ? { state: "TASK_STATE_WORKING" } : task.status };
}

function changeOf(
  seen: Artifact | undefined,
  now: Artifact,
): { artifact: Artifact; append?: boolean; lastChunk?: boolean } | undefined {
  const added = seen && partsAfter(seen.parts, now.parts);
  if (!seen || !added) return { artifact: now };

  const isRelabelled = canonicalJson({ ...seen, parts: 0 }) !== canonicalJson({ ...now, parts: 0 });
  if (added.length === 0 && !isRelabelled) return undefined;

  const artifact = { ...now, parts: added.length > 0 ? added : [{ text: "" }] };
  if (!isIncomplete(seen) || isIncomplete(now)) return { artifact, append: true };
  artifact.metadata = { ...now.metadata, incomplete: false };
  return { artifact, append: true, lastChunk: true };
}

/** What `now` has after `seen`, however each splits its text; undefined if it starts otherwise. */
function partsAfter(seen: readonly Part[], now: readonly Part[]): Part[] | undefined {
  const parts = now.filter((part) => part.text !== "");
  let index = 0;
  let offset = 0;

  for (const part of seen) {
    if (part.text === undefined && identity(part) !== identity(parts[index++])) return undefined;

    for (let rest = part.text; rest; ) {
      const text = parts[index]?.text;
      const piece = text?.slice(offset, offset + rest.length);
      if (!piece || !rest.startsWith(piece)) return undefined;

      rest = rest.slice(piece.length);
      offset += piece.length;
      if (offset === text?.length) [index, offset] = [index + 1, 0];
    }
  }

  const [split, ...whole] = parts.slice(index);
  if (!split) return [];
  return [offset > 0 ? { ...split, text: split.text?.slice(offset) } : split, ...whole];
}

function identity(part: Part | undefined): string {
  return canonicalJson({ ...part, url: part?.url && unsigned(part.url) });
}

/** A signed URL is signed afresh in each snapshot, and still names the same file. */
export function unsigned(url: string): string {
  const [path, ...fields] = url.split(/[?&]/);
  if (!fields.some((field) => SIGNATURE.test(field))) return url;
  const naming = fields.filter((field) => !SIGNATURE.test(field) && !SIGNING_TERMS.test(field));
  return `${path}?${naming.join("&")}`;
}
