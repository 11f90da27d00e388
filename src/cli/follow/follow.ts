/** Following a task until it ends or asks for something, and saying how to go on from there. */

import { once } from "node:events";
import type { Handle, Update } from "../../client/index.ts";
import { questionIn } from "../../client/result.ts";
import { isInterrupted, isTerminal } from "../../protocol/states.ts";
import type { Task } from "../../protocol/types.ts";
import { stateName } from "../output/task-text.ts";
import { withHint } from "../session/failure.ts";
import { Interruption, type Session } from "../session/session.ts";
import { Interview } from "./interview.ts";
import { LiveView } from "./live-view.ts";
import { documentView, EventsView, linesView, summaryView, type View } from "./views.ts";

/** The view that the flags and the terminal call for. `shape` makes the one JSON document. */
export function viewFor(
  { output, flags }: Session,
  shape: (task: Task) => unknown,
  streamsText: boolean = false,
): View {
  if (output.isJson) return flags.stream ? linesView(output) : documentView(output, shape);
  if (output.screen.isLive && !output.isVerbose) return new LiveView(output);
  const showsEvents = flags.stream || streamsText || output.screen.isLive;
  return showsEvents ? new EventsView(output) : summaryView(output, false);
}

export async function follow(session: Session, handle: Handle, view: View): Promise<void> {
  const { output, signal } = session;
  const { stdout } = process;
  const canAsk = output.screen.isLive && process.stdin.isTTY && view.asks;
  const interview = canAsk ? new Interview(session, handle) : undefined;
  const task = (): Task => handle.task as Task;

  view.begin?.(task());
  let failure: { error: unknown } | undefined;
  try {
    for await (const update of handle.updates({ signal, untilEnd: interview !== undefined })) {
      const isNews = update.type === "status" || update.type === "message";
      if (isNews) interview?.withdraw();
      noteTrouble(session, update);
      view.show?.(update);
      // A slow reader holds the stream back. An abort is the loop's to throw.
      if (stdout.writableNeedDrain) await once(stdout, "drain", { signal }).catch(() => {});
      if (!isNews) continue;

      // An agent that answers with a bare message is still waiting.
      const question = update.type === "status" ? update.question : questionIn(task().status);
      if (question && interview) interview.ask(question);
      else if (question && task().status.state === "TASK_STATE_AUTH_REQUIRED") break;
    }
  } catch (error) {
    failure = { error };
  }
  interview?.withdraw();
  output.screen.status(undefined);

  if (failure && !(failure.error instanceof Interruption)) {
    // In JSON the error is the last word, so it has to carry the ids and the state.
    if (!output.isJson) view.end(task());
    const { id, contextId, status } = task();
    const standing = `Task ${id} in context ${contextId} was last ${stateName(status.state)}`;
    const resume = session.taskCommand("subscribe", id);
    throw withHint(failure.error, `${standing}, and was not cancelled. Resume with: ${resume}`);
  }

  view.end(task());
  if (failure) output.note("Detached", "the task was not cancelled");
  printNextStep(session, task());
  if (failure) throw Object.assign(failure.error as Interruption, { isReported: true });
}

/** After a task's fields: a warning if it did not succeed, and the command that carries it on. */
export function printNextStep(session: Session, { id, status, artifacts = [] }: Task): void {
  const { output } = session;
  const { state } = status;
  const suggest = (label: string, command: string): void =>
    output.isJson ? output.note(label, command) : output.field(label, command);

  const isTrouble = isInterrupted(state) || (isTerminal(state) && state !== "TASK_STATE_COMPLETED");
  if (isTrouble && !output.screen.isLive) output.warn(`Task ${id} is ${stateName(state)}`);

  if (isInterrupted(state)) {
    suggest("Resume", session.commandFor("send", "--task-id", id, "--text", "<reply>"));
  } else if (!isTerminal(state)) {
    suggest("Resume", session.taskCommand("subscribe", id));
  } else if (!output.isJson) {
    const hasFiles = artifacts.some(({ parts }) => parts.some((part) => part.raw ?? part.url));
    if (hasFiles) suggest("Download", session.taskCommand("download", id));
  }
}

function noteTrouble({ output }: Session, update: Update): void {
  if (update.type === "warning") output.warn(update.text);
  // A terminal has this in its line of status.
  if (update.type === "connection" && update.state === "reconnecting" && !output.screen.isLive) {
    output.warn(`${update.error?.message ?? "The agent closed the stream"}; reconnecting`);
  }
}
