import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { isInterrupted, isTerminal } from "../../src/protocol/states.ts";
import type { Artifact, Task } from "../../src/protocol/types.ts";
import type { Held } from "../../src/server/inspector/api.ts";
import type { TaskDetail } from "../../src/server/operator/api.ts";
import { get, taskPath } from "../live/http.ts";

const POLL_MS: number = 2000;

/** What the other agent says of an inspected task. Undefined for any other task. */
export function useHeld({ isInspected }: TaskDetail, { id, status }: Task): Held | undefined {
  return useQuery({
    queryKey: ["held", id, status.state],
    queryFn: () => get<Held>(taskPath(id, "held")),
    enabled: isInspected === true,
    placeholderData: (earlier) => earlier,
    refetchInterval: isTerminal(status.state) ? false : POLL_MS,
  }).data;
}

/**
 * The copy here is built from events, and a conversation, a withdrawn artifact and a wait in the
 * agent's queue have none. While artifacts stream, though, the copy is the fresher.
 */
export function asHeld(copy: Task, held: Task | undefined): Task {
  if (!held) return copy;
  const { state } = held.status;
  const isQueued =
    state === "TASK_STATE_SUBMITTED" &&
    copy.status.state === "TASK_STATE_WORKING" &&
    !copy.artifacts;
  const isAtRest = state === copy.status.state && (isTerminal(state) || isInterrupted(state));
  // A file behind a link has been fetched, with credentials that the browser does not have.
  const shown = (artifact: Artifact): Artifact =>
    (artifact.parts.some(({ url }) => url) &&
      copy.artifacts?.find(({ artifactId }) => artifactId === artifact.artifactId)) ||
    withTextJoined(artifact);
  const history = held.history?.filter(
    ({ messageId }) => !isInterrupted(state) || messageId !== held.status.message?.messageId,
  );

  return {
    ...copy,
    status: isQueued ? held.status : copy.status,
    history: history?.length ? history : copy.history,
    artifacts: isAtRest && held.artifacts?.length ? held.artifacts.map(shown) : copy.artifacts,
  };
}

/** Many agents keep each streamed chunk as a part of its own. */
function withTextJoined(artifact: Artifact): Artifact {
  const [first] = artifact.parts;
  const isOneText = artifact.parts.every(
    ({ text, filename }) => text !== undefined && (!filename || filename === first?.filename),
  );
  return isOneText
    ? { ...artifact, parts: [{ ...first, text: artifact.parts.map(({ text }) => text).join("") }] }
    : artifact;
}

export function HeldNotice({ held }: { held: Held }): ReactNode {
  const { taskId, contextId, problem } = held;
  return (
    <p className={`notice held ${problem ? "warn" : "plain"}`}>
      {taskId ? (
        <>
          On the agent, this is the task <code>{taskId}</code>
        </>
      ) : (
        "The agent has named no task"
      )}
      {contextId && (
        <>
          , in the context <code>{contextId}</code>
        </>
      )}
      .{problem && ` This is the copy kept here, since the agent does not give it now: ${problem}`}
    </p>
  );
}
