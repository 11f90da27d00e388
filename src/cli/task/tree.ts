import type { Command } from "commander";
import { describeDuration } from "../../protocol/duration.ts";
import { UNREPORTED } from "../../protocol/usage.ts";
import type { TreeNode } from "../../server/operator/api.ts";
import { oneLine } from "../output/printable.ts";
import type { Screen } from "../output/screen.ts";
import { stateName, stateStyle } from "../output/task-text.ts";
import { inSession, taskCommand } from "../session/command.ts";
import { callAsOperator, type OperatorFlags, operatorFlags } from "../session/operator.ts";
import type { Session } from "../session/session.ts";

export function addTree(task: Command): void {
  taskCommand(task, "tree", operatorFlags())
    .description("as an operator, show the state, time and cost of each hop of a task")
    .action(inSession(run));
}

async function run(session: Session<OperatorFlags>, id: string): Promise<void> {
  const { output } = session;
  const tree = await callAsOperator<TreeNode>(session, id, "tree");
  output.result(tree, () => draw(output.screen, tree, "", ""));
}

/** `lead` goes before the node's own line, and `indent` before those below it. */
function draw(screen: Screen, node: TreeNode, lead: string, indent: string): void {
  const { id, agent, state, hop, startedAt, endedAt = Date.now(), children } = node;
  const columns = [
    oneLine(hop?.operation ? `${hop.operation} → ${agent}` : agent),
    screen.paint(stateStyle(state), oneLine(stateName(state))),
    describeDuration(Math.max(endedAt - startedAt, 0)),
    costOf(node),
    screen.paint("dim", oneLine(id)),
    oneLine(remarkOn(node)),
  ];
  screen.write(`${lead}${columns.filter(Boolean).join("  ")}\n`);

  children.forEach((child, index) => {
    const [branch, trunk] = index === children.length - 1 ? ["└─ ", "   "] : ["├─ ", "│  "];
    draw(screen, child, indent + branch, indent + trunk);
  });
}

function costOf({ usage }: TreeNode): string {
  if (usage?.cost === undefined) return "cost unknown";
  // Sums of fractions carry rounding noise.
  return `cost ${usage[UNREPORTED] ? "at least " : ""}${Number(usage.cost.toPrecision(10))}`;
}

function remarkOn({ hop }: TreeNode): string {
  if (hop?.cancel) {
    const { by, reason, isConfirmed } = hop.cancel;
    return `(stopped by ${by}${isConfirmed ? "" : ", unconfirmed"}: ${reason})`;
  }
  return hop?.verdict && hop.verdict !== "completed" ? `(${hop.verdict})` : "";
}
