import type { Command } from "commander";
import type { LonghaulError } from "../../protocol/errors.ts";
import { isTerminal } from "../../protocol/states.ts";
import type { Task } from "../../protocol/types.ts";
import type { TaskDetail } from "../../server/operator/api.ts";
import { printNextStep } from "../follow/follow.ts";
import { printIds, printStatus } from "../output/task-text.ts";
import { inSession, taskCommand } from "../session/command.ts";
import { flag } from "../session/flags.ts";
import { callAsOperator, type OperatorFlags, operatorFlags } from "../session/operator.ts";
import type { Session } from "../session/session.ts";

interface CancelFlags extends OperatorFlags {
  reason?: string;
  asOperator?: boolean;
}

export function addCancel(task: Command): void {
  taskCommand(task, "cancel", [
    flag("--reason <text>", "why, for the agent's records"),
    flag("--as-operator", "cancel any caller's task, or one hop, on a Longhaul server"),
    ...operatorFlags(),
  ])
    .description("cancel a task; cancelling it again is no error")
    .action(inSession(run));
}

async function run(session: Session<CancelFlags>, id: string): Promise<void> {
  const { flags, output, connection, signal } = session;
  const isOperator = flags.asOperator || flags.operatorToken || flags.operatorName;
  const task = isOperator
    ? await cancelAsOperator(session, id)
    : await (await connection.connect()).cancel(id, { reason: flags.reason, signal });

  output.result(task, () => {
    printIds(output, task);
    printStatus(output, task.status);
  });
  if (task.status.state === "TASK_STATE_CANCELED") return;
  if (!isTerminal(task.status.state)) output.warn("The agent has yet to stop the task");
  if (!isOperator) printNextStep(session, task);
}

async function cancelAsOperator(session: Session<CancelFlags>, id: string): Promise<Task> {
  const read = async (): Promise<Task> => (await callAsOperator<TaskDetail>(session, id, "")).task;
  try {
    await callAsOperator(session, id, "cancel", { reason: session.flags.reason });
  } catch (error) {
    const hasEnded = (error as LonghaulError).code === "TASK_NOT_CANCELABLE";
    if (!hasEnded || (await read()).status.state !== "TASK_STATE_CANCELED") throw error;
  }
  return read();
}
