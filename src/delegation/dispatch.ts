/** Getting the message to the child once, whatever crashes on the way. */

import type { RemoteAgent } from "../client/agent.ts";
import { ClientError, hasCode } from "../client/errors.ts";
import type { Handle } from "../client/handle.ts";
import type { Message } from "../protocol/types.ts";
import { DEDUPLICATION_WINDOW_MS } from "../tasks/deduplication.ts";
import type { Files } from "../tasks/files/files.ts";
import { derivedId } from "../tasks/ids.ts";
import type { Patience } from "../tasks/patience.ts";
import type { Journal } from "./journal.ts";
import { withFilesInside } from "./outgoing.ts";
import { isBroken } from "./setbacks.ts";

export interface Dispatch {
  agent: RemoteAgent;
  journal: Journal;
  files: Files;
  patience: Patience;
  message: Message;
  /** Of the mirror, so no send of the message is older. */
  age: number;
  signal: AbortSignal;
  headers: Record<string, string>;
}

/** A handle on what the agent made of the message. If this throws, the journal says whether it may have it. */
export async function dispatch(job: Dispatch): Promise<Handle> {
  const { agent, journal, message, signal } = job;
  const isInDoubt = journal.progress.phase === "sending";
  const contextId = contextFor(job);
  // An agent that has forgotten the first send would do the work again.
  if (job.age >= DEDUPLICATION_WINDOW_MS) journal.progress.deduplicates = false;
  if (isInDoubt && !(journal.progress.deduplicates && agent.abilities.deduplicates))
    return search(job, contextId);

  if (!isInDoubt) requireSkill(agent, journal.intent.skill);
  const parts = await withFilesInside(job.files, message.parts, job.patience);
  signal.throwIfAborted();
  await journal.record({ phase: "sending", deduplicates: agent.abilities.deduplicates });

  try {
    const { messageId, metadata, referenceTaskIds, extensions } = message;
    const { request } = journal.intent;
    return await agent.send(parts, {
      messageId,
      metadata,
      referenceTaskIds,
      extensions,
      requestMetadata: request?.metadata,
      acceptedOutputModes: request?.acceptedOutputModes,
      contextId,
      signal,
      headers: job.headers,
    });
  } catch (error) {
    if (isInDoubt || signal.aborted || hasCode(error, "OUTCOME_UNKNOWN")) throw error;

    // It made the task, and then could not be read.
    const { taskId } = error as ClientError;
    if (taskId) {
      await journal.record({
        phase: "accepted",
        remote: { id: taskId, contextId: contextId ?? "" },
      });
      throw error;
    }

    // Only a refusal shows that it has not begun the work.
    if (isBroken(error)) throw error;

    const mayBeOurContext = contextId !== undefined && journal.intent.contextId === undefined;
    const hasRefusedContext =
      mayBeOurContext &&
      hasCode(
        error,
        "INVALID_PARAMS",
        "INVALID_REQUEST",
        "UNSUPPORTED_OPERATION",
        "TASK_NOT_FOUND",
      );
    await journal.record({ phase: "unsent", ...(hasRefusedContext && { hasRefusedContext }) });
    if (hasRefusedContext) return dispatch(job);
    throw error;
  }
}

/** An agent that does not deduplicate is given a context of our own, so that its task can be found. */
function contextFor({ agent, journal, message }: Dispatch): string | undefined {
  const needsOne =
    !agent.abilities.deduplicates &&
    !journal.progress.hasRefusedContext &&
    !journal.intent.observes;
  return (
    journal.intent.contextId ?? (needsOne ? derivedId(message.messageId, "context") : undefined)
  );
}

/** Finding nothing does not show that the message never arrived, so it is never sent again. */
async function search(
  { agent, journal, message, signal }: Dispatch,
  contextId: string | undefined,
): Promise<Handle> {
  const isOursAlone = journal.intent.contextId === undefined;
  const page =
    contextId === undefined ? undefined : await agent.listTasks({ contextId }, { signal });
  const found = page?.tasks.find(
    (task) =>
      (isOursAlone && task.contextId === contextId) ||
      task.history?.some(({ messageId }) => messageId === message.messageId),
  );
  if (found) return agent.attach(found.id, { signal });
  throw new ClientError("OUTCOME_UNKNOWN", "The agent shows no task for the message");
}

function requireSkill({ card }: RemoteAgent, skill: string | undefined): void {
  const names = card.skills.flatMap(({ id, tags }) => [id, ...(tags ?? [])]);
  if (skill === undefined || names.some((name) => name.toLowerCase() === skill.toLowerCase()))
    return;
  throw new ClientError("NOT_APPLICABLE", `Its card has no skill "${skill}"`);
}
