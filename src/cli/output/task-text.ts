/** Tasks, messages and parts as fields and blocks. */

import { FILE_KEY, type FileInfo, questionOf } from "../../protocol/extensions.ts";
import { isIncomplete } from "../../protocol/reducer.ts";
import { isInterrupted } from "../../protocol/states.ts";
import type { Artifact, Message, Part, Task, TaskState, TaskStatus } from "../../protocol/types.ts";
import type { Output } from "./output.ts";
import { printableJson } from "./printable.ts";
import type { Style } from "./screen.ts";

export function stateName(state: TaskState): string {
  return state.replace("TASK_STATE_", "");
}

export function stateStyle(state: TaskState): Style {
  if (state === "TASK_STATE_COMPLETED") return "green";
  if (state === "TASK_STATE_FAILED" || state === "TASK_STATE_REJECTED") return "red";
  return isInterrupted(state) || state === "TASK_STATE_CANCELED" ? "yellow" : "cyan";
}

export function artifactName({ name, artifactId }: Artifact): string {
  return name || artifactId;
}

/** The size of a file part in bytes, if it can be known without fetching it. */
export function fileSize({ raw, metadata }: Part): number | undefined {
  if (raw !== undefined) return Buffer.byteLength(raw, "base64");
  const size = (metadata?.[FILE_KEY] as Partial<FileInfo> | undefined)?.size;
  return typeof size === "number" ? size : undefined;
}

export function printIds(output: Output, { id, contextId }: Task): void {
  output.field("Task ID", id);
  output.field("Context ID", contextId);
}

export function printState(output: Output, { state }: TaskStatus): void {
  output.field("State", stateName(state), stateStyle(state));
}

export function printStatus(output: Output, status: TaskStatus): void {
  const { state, message, timestamp } = status;
  printState(output, status);
  if (output.isVerbose) output.field("Updated", timestamp);
  if (!message) return;

  const question = isInterrupted(state) ? questionOf(message) : undefined;
  output.field("Expires", question?.expiresAt);
  output.field("Answer schema", question?.schema && printableJson(question.schema));
  printParts(output, message.parts, "Message");
}

/** All that follows the ids. History is long, so it is shown only when it was asked for. */
export function printOutcome(output: Output, task: Task, withHistory: boolean = false): void {
  printStatus(output, task.status);
  printMetadata(output, task);
  for (const message of withHistory || output.isVerbose ? (task.history ?? []) : []) {
    output.field("History", message.role === "ROLE_USER" ? "user" : "agent");
    printParts(output, message.parts, "Text");
  }
  for (const artifact of task.artifacts ?? []) {
    printArtifactName(output, artifact);
    if (isIncomplete(artifact)) output.field("Incomplete", "yes", "yellow");
    printParts(output, artifact.parts, "Text");
  }
  output.closeBlock();
}

export function printTask(output: Output, task: Task, withHistory?: boolean): void {
  printIds(output, task);
  printOutcome(output, task, withHistory);
}

export function printMessage(output: Output, message: Message): void {
  output.field("Message ID", message.messageId);
  output.field("Context ID", message.contextId);
  printMetadata(output, message);
  printParts(output, message.parts, "Message");
}

export function printArtifactName(output: Output, artifact: Artifact): void {
  output.field("Artifact", artifactName(artifact), "bold");
  if (!output.isVerbose) return;
  output.field("Artifact ID", artifact.artifactId);
  output.field("Description", artifact.description);
  printMetadata(output, artifact);
}

/**
 * An artifact's text runs on from part to part, and its block is left open for the next chunk:
 * where it divides depends on how it happened to arrive. A message's parts each have a line.
 */
export function printParts(output: Output, parts: Part[], label: "Text" | "Message"): void {
  for (const part of parts) {
    if (output.isVerbose) printAttributes(output, part);

    if (part.text !== undefined) {
      if (!output.isInBlock && part.text) output.openBlock(label);
      const isWhole = label === "Message" && part.text && !part.text.endsWith("\n");
      output.append(isWhole ? `${part.text}\n` : part.text);
    } else if (part.data !== undefined) {
      output.block("Data", printableJson(part.data, 2));
    } else {
      printFile(output, part);
    }
  }
  if (label === "Message") output.closeBlock();
}

function printFile(output: Output, part: Part): void {
  const size = fileSize(part);
  output.field("File", part.filename || "(unnamed)");
  output.field("Media type", part.mediaType || "unknown");
  output.field("Size", size === undefined ? "unknown" : `${size} bytes`);
  output.field("URL", part.url);
}

function printAttributes(output: Output, part: Part): void {
  const kind = part.text !== undefined ? "text" : part.data !== undefined ? "data" : "file";
  output.field("Part", [kind, part.mediaType, part.filename].filter(Boolean).join(", "));
  printMetadata(output, part);
}

function printMetadata(output: Output, { metadata }: Pick<Task, "metadata">): void {
  if (output.isVerbose) output.field("Metadata", metadata && printableJson(metadata));
}
