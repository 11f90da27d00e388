import type { Command } from "commander";
import { isTerminal } from "../../protocol/states.ts";
import { printNextStep } from "../follow/follow.ts";
import { printIds, printStatus } from "../output/task-text.ts";
import { inSession, taskCommand } from "../session/command.ts";
import { flag } from "../session/flags.ts";
import type { Session } from "../session/session.ts";

export function addCancel(task: Command): void {
  taskCommand(task, "cancel", [flag("--reason <text>", "why, for the agent's records")])
    .description("cancel a task; cancelling it again is no error")
    .action(inSession(run));
}

async function run(session: Session<{ reason?: string }>, id: string): Promise<void> {
  const { flags, output, connection, signal } = session;
  const agent = await connection.connect();
  const task = await agent.cancel(id, { reason: flags.reason, signal });

  output.result(task, () => {
    printIds(output, task);
    printStatus(output, task.status);
  });
  if (task.status.state === "TASK_STATE_CANCELED") return;
  if (!isTerminal(task.status.state)) output.warn("The agent has yet to stop the task");
  printNextStep(session, task);
}
