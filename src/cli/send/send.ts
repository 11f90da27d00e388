import type { Command, Option } from "commander";
import { unquoted } from "../../client/address.ts";
import {
  type Handle,
  type Message,
  type Metadata,
  type Part,
  type RemoteAgent,
  RemoteError,
} from "../../client/index.ts";
import { generationOf } from "../../protocol/extensions.ts";
import { isRecord } from "../../protocol/spelling.ts";
import { follow, printNextStep, viewFor } from "../follow/follow.ts";
import { printMessage, printParts, printTask } from "../output/task-text.ts";
import { agentCommand, inSession } from "../session/command.ts";
import { usageError, withHint } from "../session/failure.ts";
import { flag, setting, word } from "../session/flags.ts";
import type { Session } from "../session/session.ts";
import { readJson } from "../user-file.ts";
import { PART_FLAGS, type PartFlag, readParts } from "./parts.ts";

interface SendFlags {
  taskId?: string;
  contextId?: string;
  messageId?: string;
  metadata?: Metadata;
  async?: boolean;
  wait?: boolean;
  resend?: boolean;
}

export function sendSettings(): Option[] {
  return [
    setting("--task-id <id>", "continue this task, as to answer its question", word),
    setting("--context-id <id>", "start the task in this context", word),
    setting("--metadata <json>", "a JSON object to send with the request", jsonObject),
    setting("--async", "print the ids and return at once"),
    setting("--wait", "wait until the task ends or asks something (the default)"),
  ];
}

export function addSend(program: Command): void {
  const command = agentCommand(program, "send", [
    flag("--text <text>", "a text part; parts repeat, and keep their order"),
    flag("--file <path>", "a file part: a path, - for standard input, or a URL to pass on"),
    flag("--data <path>", "a data part: a JSON file, - for standard input, or JSON itself"),
    flag("--media-type <type>", "of the part just before (default: by a file's extension)"),
    ...sendSettings(),
    flag("--message-id <id>", "to repeat an earlier send (default: a new UUID)", word),
    flag("--resend", "send again after a lost response, even if the work may be done twice"),
  ])
    .description("send a message to an agent, and follow the task")
    .argument("[words...]", "text to send, before any other part");

  // Commander keeps each flag's values apart, and the order between them matters.
  const given: PartFlag[] = [];
  for (const name of PART_FLAGS) command.on(`option:${name}`, (value) => given.push([name, value]));

  command.action(
    inSession((session: Session<SendFlags>, words: string[]) => {
      const leading: PartFlag[] = words.length > 0 ? [["text", words.join(" ")]] : [];
      return run(session, [...leading, ...given]);
    }),
  );
}

async function run(session: Session<SendFlags>, given: PartFlag[]): Promise<void> {
  const { output, connection, signal } = session;
  const waits = isWaiting(session);
  output.screen.status(undefined);
  const parts = await readParts(given, signal);
  output.screen.status("Waiting for the agent");

  const agent = await connection.connect();
  if (output.isVerbose && !output.isJson) {
    output.field("Sent", `${parts.length} ${parts.length === 1 ? "part" : "parts"}`);
    printParts(output, parts, "Message");
  }
  const handle = await deliver(session, agent, parts, waits);

  const { task } = handle;
  if (!task) {
    const message = (await handle.result()).message as Message;
    output.result({ message }, () => printMessage(output, message));
  } else if (waits) {
    await follow(
      session,
      handle,
      viewFor(session, (last) => ({ task: last })),
    );
  } else {
    output.result({ task }, () => printTask(output, task));
    printNextStep(session, task);
  }
}

/** A flag that was typed overrides the opposite one from the environment or a file. */
function isWaiting(session: Session<SendFlags>): boolean {
  const opposite = ["wait", "stream"].find((name) => session.isTyped(name));
  if (opposite && session.isTyped("async")) {
    throw usageError(`--async cannot be used with --${opposite}`, "Leave one of them out");
  }
  return opposite !== undefined || !session.flags.async;
}

async function deliver(
  { flags, signal }: Session<SendFlags>,
  agent: RemoteAgent,
  parts: Part[],
  stream: boolean,
): Promise<Handle> {
  const { taskId, contextId, resend, metadata, messageId = crypto.randomUUID() } = flags;
  const options = { messageId, contextId, requestMetadata: metadata, resend, stream, signal };
  try {
    if (!taskId) return await agent.send(parts, options);

    // Attached at where it stands, so what the task did before this message is not shown again.
    const seen = await agent.getTask(taskId, { signal });
    const handle = await agent.attach({ url: agent.url, taskId, seen, cursor: generationOf(seen) });
    // It names no question, so that a repeat with --message-id is the same message.
    await handle.reply(parts, { ...options, question: "" });
    return handle;
  } catch (error) {
    if (error instanceof RemoteError)
      throw withHint(error, "Add --debug to see the agent's answer");
    if (error !== signal.reason) throw error;

    const repeat = `To pick it up, send the same again with --message-id ${messageId}`;
    const advice = agent.abilities.deduplicates ? repeat : "Look among its tasks before resending";
    throw withHint(error, `The agent may already have the message. ${advice}`);
  }
}

function jsonObject(text: string, name: string): Metadata {
  const value = readJson(unquoted(text), name);
  if (isRecord(value)) return value;
  throw usageError(`${name} is not a JSON object`, `Write it like '{"team":"docs"}'`);
}
