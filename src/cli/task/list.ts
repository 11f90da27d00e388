import type { Command } from "commander";
import { timestamp } from "../../protocol/spelling.ts";
import { readState, TASK_STATES } from "../../protocol/states.ts";
import type { ListTasksRequest, ListTasksResponse, Task, TaskState } from "../../protocol/types.ts";
import { printIds, printOutcome, printState, stateName } from "../output/task-text.ts";
import { agentCommand, inSession } from "../session/command.ts";
import { usageError } from "../session/failure.ts";
import { count, duration, flag, setting, word } from "../session/flags.ts";
import type { Session } from "../session/session.ts";

interface ListFlags {
  status?: TaskState;
  contextId?: string;
  since?: string;
  limit?: number;
  pageToken?: string;
  all?: boolean;
  history?: number;
  withArtifacts?: boolean;
}

export function addList(task: Command): void {
  agentCommand(task, "list", [
    flag("--status <state>", "only tasks in this state, such as working", state),
    setting("--context-id <id>", "only tasks in this context", word),
    flag("--since <time>", "only tasks updated since an ISO time, or within a time like 2h", since),
    flag("--limit <n>", "tasks on a page (default: the agent's)", count),
    flag("--page-token <token>", "the page after the one that gave this token"),
    flag("--all", "every page"),
    flag("--history <n>", "include the last n messages of each task", count),
    flag("--with-artifacts", "include artifacts"),
  ])
    .description("list tasks, newest first")
    .action(inSession(run));
}

async function run(session: Session<ListFlags>): Promise<void> {
  const { flags, output, connection, signal } = session;
  const agent = await connection.connect();
  const filter: ListTasksRequest = {
    status: flags.status,
    contextId: flags.contextId,
    statusTimestampAfter: flags.since,
    pageSize: flags.limit,
    pageToken: flags.pageToken,
    historyLength: flags.history,
    includeArtifacts: flags.withArtifacts,
  };

  const page = flags.all ? undefined : await agent.listTasks(filter, { signal });
  const isDocument = output.isJson && !flags.stream;
  const tasks: Task[] = [];
  let total = 0;
  for await (const task of page?.tasks ?? agent.tasks(filter, { signal })) {
    total++;
    if (isDocument) tasks.push(task);
    else output.result(task, () => printEntry(session, task));
  }

  const whole: ListTasksResponse = { tasks, nextPageToken: "", pageSize: total, totalSize: total };
  const { totalSize, nextPageToken } = page ?? whole;
  if (isDocument) return output.json(page ?? whole);
  if (output.isJson) return void (nextPageToken && output.note("Next page token", nextPageToken));
  output.field("Total", Math.max(totalSize, total));
  output.field("Next page token", nextPageToken || undefined);
}

function printEntry({ flags, output }: Session<ListFlags>, task: Task): void {
  printIds(output, task);
  if (flags.history || flags.withArtifacts || flags.verbose) {
    printOutcome(output, task, Boolean(flags.history));
  } else {
    printState(output, task.status);
    output.field("Updated", task.status.timestamp);
  }
  output.gap();
}

function state(text: string, name: string): TaskState {
  const known = readState(text.trim().replaceAll(" ", "_"));
  if (known && known !== "TASK_STATE_UNSPECIFIED") return known;
  const names = TASK_STATES.slice(1).map((each) => stateName(each).toLowerCase());
  throw usageError(`${name} is ${JSON.stringify(text)}`, `Use one of ${names.join(", ")}`);
}

function since(text: string, name: string): string {
  if (/^\s*[\d.]+\s*[a-z]/i.test(text)) return new Date(Date.now() - duration(text, name)).toJSON();
  const { data } = timestamp.safeParse(text);
  if (data) return data;
  const hint = "Give a time like 2026-03-01T10:00:00Z (UTC if it has no zone), or a length like 2h";
  throw usageError(`${name} is ${JSON.stringify(text)}`, hint);
}
