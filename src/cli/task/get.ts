import type { Command } from "commander";
import { limitHistory } from "../../protocol/reducer.ts";
import type { Task } from "../../protocol/types.ts";
import { follow, printNextStep, viewFor } from "../follow/follow.ts";
import { documentView, summaryView, type View } from "../follow/views.ts";
import { printTask } from "../output/task-text.ts";
import { inSession, taskCommand } from "../session/command.ts";
import { count, flag, setting } from "../session/flags.ts";
import type { Session } from "../session/session.ts";

interface GetFlags {
  history?: number;
  wait?: boolean;
}

export function addGet(task: Command): void {
  taskCommand(task, "get", [
    flag("--history <n>", "include the last n messages", count),
    setting("--wait", "poll until the task ends or asks something"),
  ])
    .description("show a task's state and artifacts")
    .action(inSession(run));
}

async function run(session: Session<GetFlags>, id: string): Promise<void> {
  const { flags, output, connection, signal } = session;
  const agent = await connection.connect({ stream: false });
  if (flags.wait) return follow(session, await agent.attach(id, { signal }), waitingView(session));

  const task = await agent.getTask(id, { historyLength: flags.history, signal });
  output.result(task, () => printTask(output, task, flags.history !== undefined));
  printNextStep(session, task);
}

/** With `--stream` too, the JSON is one Task (Appendix B). */
function waitingView(session: Session<GetFlags>): View {
  const { output, flags } = session;
  const shape = (task: Task): Task => limitHistory(task, flags.history);
  if (output.isJson) return documentView(output, shape);
  if (flags.history === undefined) return viewFor(session, shape);

  const summary = summaryView(output, true);
  return { ...summary, end: (task) => summary.end(shape(task)) };
}
