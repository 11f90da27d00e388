import { createHash } from "node:crypto";
import type { Command } from "commander";
import { LonghaulError, type RemoteAgent } from "../../client/index.ts";
import { explain } from "../../protocol/errors.ts";
import { FILE_KEY, type FileInfo } from "../../protocol/extensions.ts";
import { isIncomplete } from "../../protocol/reducer.ts";
import { isTerminal } from "../../protocol/states.ts";
import type { Artifact, Task } from "../../protocol/types.ts";
import { describeSize } from "../output/printable.ts";
import { artifactName, fileSize, printIds, printState } from "../output/task-text.ts";
import { inSession, taskCommand } from "../session/command.ts";
import { inFlags, usageError } from "../session/failure.ts";
import { each, flag, word } from "../session/flags.ts";
import type { Session } from "../session/session.ts";
import { pathOf } from "../user-file.ts";
import { type ArtifactFile, filesOf } from "./artifact-files.ts";
import { Folder, safeName } from "./folder.ts";

const BAR_WIDTH: number = 20;

interface DownloadFlags {
  dir?: string;
  artifact?: string[];
  force?: boolean;
  join?: boolean;
  anyOrigin?: boolean;
}

export function addDownload(task: Command): void {
  taskCommand(task, "download", [
    flag("--dir <folder>", "where to save (default: a folder named as the task's id)", word),
    flag("--artifact <name>", "only this artifact, by name or id; repeatable", each(word)),
    flag("--force", "replace files that exist (default: number the new ones)"),
    flag("--join", "save neighbouring file parts of the same name and type as one file"),
    flag("--any-origin", "also fetch files that are not on the agent's own origin"),
  ])
    .description("save a task's artifacts as files")
    .action(inSession(run));
}

async function run(session: Session<DownloadFlags>, id: string): Promise<void> {
  const { flags, output, connection, signal } = session;
  const agent = await connection.connect();
  const task = await agent.getTask(id, { signal });
  const artifacts = chosen(task, flags.artifact);
  if (!output.isJson) {
    printIds(output, task);
    printState(output, task.status);
  }
  if (!isTerminal(task.status.state)) output.warn("The task has not ended, so more may follow");
  if (artifacts.length === 0) output.warn("The task has no artifacts");
  for (const artifact of artifacts.filter(isIncomplete)) {
    output.warn(`${artifactName(artifact)} is incomplete`);
  }

  // One file that cannot be had is no reason to go without the others.
  const folder = new Folder(flags.dir ? pathOf(flags.dir) : safeName(id), flags.force ?? false);
  const failures: unknown[] = [];
  const files = artifacts.flatMap((artifact) => filesOf(artifact, flags.join ?? false));
  for (const name of new Set(files.filter((file) => file.mayContinue).map((file) => file.name))) {
    output.warn(`Parts named ${name} are saved apart. If they are pieces of one file, use --join`);
  }
  for (const file of files) {
    try {
      const path = await folder.save(file.name, contentOf(session, agent, id, file));
      if (output.isJson) output.note("Saved", path);
      else output.field("Saved", path);
      if (file.parts.length > 1) output.note("Joined", `${file.parts.length} parts in ${path}`);
    } catch (error) {
      signal.throwIfAborted();
      output.warn(`${file.name} was not saved: ${inFlags(explain(error))}`);
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
  if (output.isJson) output.json(task);
}

function chosen({ artifacts = [] }: Task, wanted: string[] | undefined): Artifact[] {
  const isNamed = (artifact: Artifact, name: string): boolean =>
    artifact.name === name || artifact.artifactId === name;

  const missing = wanted?.find((name) => !artifacts.some((each) => isNamed(each, name)));
  if (missing) {
    const names = artifacts.slice(0, 20).map(artifactName).join(", ");
    throw usageError(`The task has no artifact ${missing}`, `It has ${names || "none"}`);
  }
  return artifacts.filter((each) => wanted?.some((name) => isNamed(each, name)) ?? true);
}

async function* contentOf(
  { flags, output, signal }: Session<DownloadFlags>,
  agent: RemoteAgent,
  taskId: string,
  { name, parts }: ArtifactFile,
): AsyncGenerator<Uint8Array> {
  output.screen.status(name);
  const stated = parts.reduce((sum, part) => sum + (fileSize(part) ?? Number.NaN), 0);
  let received = 0;

  for (const part of parts) {
    if (part.text !== undefined) return yield Buffer.from(part.text);

    const download = await agent.download(part, { taskId, anyOrigin: flags.anyOrigin, signal });
    const hash = createHash("sha256");
    for await (const bytes of download) {
      hash.update(bytes);
      received += bytes.length;
      output.screen.status(`${progress(received, stated || download.size)} ${name}`);
      yield bytes;
    }

    const promised = (part.metadata?.[FILE_KEY] as Partial<FileInfo> | undefined)?.sha256;
    if (promised && promised !== hash.digest("hex")) {
      throw new LonghaulError("CORRUPT_FILE", `${name} does not have the checksum that it should`, {
        hint: "Download it again",
      });
    }
  }
}

function progress(received: number, size: number | undefined): string {
  if (!size) return describeSize(received);
  const share = Math.min(1, received / size);
  const bar = "█".repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "░");
  return `${bar} ${Math.floor(share * 100)}% of ${describeSize(size)}`;
}
