import type { Command } from "commander";
import type { Acted, RetryAction } from "../../server/operator/api.ts";
import { inSession, taskCommand } from "../session/command.ts";
import { each, flag, word } from "../session/flags.ts";
import { callAsOperator, type OperatorFlags, operatorFlags } from "../session/operator.ts";
import type { Session } from "../session/session.ts";

export function addRetry(task: Command): void {
  const choices = [
    flag(
      "--rerun <name>",
      "run this operation again, even if it succeeded; repeatable",
      each(word),
    ),
    flag("--reuse-rest", "confirm that what is not named in --rerun still holds"),
  ];
  taskCommand(task, "retry", [...choices, ...operatorFlags()])
    .description("as an operator, retry a failed task as a new one that reuses what succeeded")
    .action(inSession(run));
}

async function run(session: Session<OperatorFlags & RetryAction>, id: string): Promise<void> {
  const { flags, output } = session;
  const { rerun, reuseRest } = flags;
  const retry = await callAsOperator<Acted>(session, id, "retry", { rerun, reuseRest });
  output.result(retry, () => {
    output.field("Task ID", retry.taskId);
    output.field("Retry of", id);
  });
}
