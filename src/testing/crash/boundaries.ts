import { MIRRORS } from "../../delegation/hop.ts";
import { isTerminal } from "../../protocol/states.ts";
import type { Commit, TaskCommit } from "../../store/commit.ts";
import type { Checkpoint } from "../../tasks/checkpoints.ts";
import { isArtifactUpdate } from "../../tasks/events.ts";
import { openQuestion } from "../../tasks/question.ts";

/** Something that is committed, at which the server can be crashed. */
export interface Boundary {
  /** Finds it in another run, where the batches fall differently and names may hold random ids. */
  key: string;
  description: string;
}

type Content = [kind: string, description: string];

/** Names what each batch of one run commits. */
export class Boundaries {
  readonly #counts: Map<string, number> = new Map();
  readonly #mirrors: Set<string> = new Set();
  #last: string = "";

  /**
   * Chunks and progress change nothing that a replay reads, so a crash at one is like a crash at
   * the next. Of each stretch of them, only the first of each kind is a boundary.
   */
  of(batch: readonly Commit[]): Boundary[] {
    const boundaries = batch
      .flatMap((commit) => this.#contents(commit))
      .map(([kind, description]) => ({ key: `${kind} ${this.#count(kind)}`, description }));

    this.#last = boundaries.at(-1)?.key ?? this.#last;
    if (boundaries.length > 0) return boundaries;

    const hasChunk = batch.some((each) => "events" in each && each.events.some(isArtifactUpdate));
    const description = hasChunk ? "a chunk" : "a status";
    const key = `${description} after ${this.#last}`;
    return this.#count(key) === 1 ? [{ key, description }] : [];
  }

  #count(kind: string): number {
    const count = (this.#counts.get(kind) ?? 0) + 1;
    this.#counts.set(kind, count);
    return count;
  }

  #contents(commit: Commit): Content[] {
    if ("reply" in commit) return [["reply", "the bare reply"]];
    if (!("events" in commit)) return [];
    if (commit.create?.agent === MIRRORS.agent) this.#mirrors.add(commit.taskId);
    if (!this.#mirrors.has(commit.taskId)) return contentsOf(commit);

    const isNews = commit.create || commit.checkpoints || isEnd(commit);
    return isNews ? [["delegate's state", "a change in a delegate's task"]] : [];
  }
}

function contentsOf(commit: TaskCommit): Content[] {
  const { create, checkpoints = "[]", status, schedule } = commit;
  const contents = (JSON.parse(checkpoints) as Checkpoint[]).flatMap(describe);
  const question = status && openQuestion(status);

  if (create) contents.push(["creation", "the new task"]);
  if (schedule?.kind === "release") contents.push(["parking", "the task's parking"]);
  if (question) contents.push(["question", `the question "${question.name}"`]);
  if (isEnd(commit)) contents.push(["end", "the task's end"]);
  return contents;
}

function isEnd({ status }: TaskCommit): boolean {
  return status !== undefined && isTerminal(status.state);
}

function describe(checkpoint: Checkpoint): Content[] {
  if ("operation" in checkpoint) {
    const { operation, name } = checkpoint;
    return [[operation, `the result of task.${operation}("${name}")`]];
  }
  if (!("name" in checkpoint)) return [];
  const what = checkpoint.kind === "escalated" ? "escalation" : checkpoint.kind;
  return [[what, `the ${what} of "${checkpoint.name}"`]];
}
