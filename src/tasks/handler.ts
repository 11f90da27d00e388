import type { Message, Part, SendMessageRequest } from "../protocol/types.ts";
import type { Queue } from "../store/leases.ts";
import type { NewTask, TaskRow } from "../store/rows.ts";
import type { Caller } from "./caller.ts";
import type { Checkpoint } from "./checkpoints.ts";
import type { Lease } from "./lease.ts";

/** What a run starts from. */
export interface Past {
  input: Message;
  checkpoints: readonly Checkpoint[];
}

export interface ReplyContext {
  caller: Caller;
  contextId: string;
  /** The agent's extensions that the request activated. */
  extensions: readonly string[];
  /** Aborted when the caller hangs up. */
  signal: AbortSignal;
}

/** What a call says of itself, beside its parameters. */
export interface Envelope {
  version: string | undefined;
  extensions: readonly string[];
}

/** The code behind one queue's tasks, and the policy that they are created under. */
export interface Handler extends Queue {
  /** How many of its tasks one node may run at once. */
  concurrency: number;
  /** Its tasks do not count against the node's limit. */
  hasOwnSlots?: boolean;
  deadlineMs: number | undefined;
  partialArtifacts: NewTask["partialArtifacts"];
  deduplicate: boolean;

  /** A task of it may turn out to have been a bare Message, which is then what its caller gets. */
  mayTurnOutBare?: boolean;

  /** Throws if a message that names no task is not to be taken. */
  vet?(owner: string, message: Message): Promise<void>;

  /** What a run will need of a send beside its message. It is committed with the message. */
  keep?(request: SendMessageRequest, envelope: Envelope): Checkpoint[];

  /** Answers without a task, or gives undefined to start one. */
  reply?(request: SendMessageRequest, context: ReplyContext): Promise<Part[] | undefined>;

  /** Becomes the lease's tenant, and in the end commits a terminal state or a release. */
  run(lease: Lease, past: Past): void;

  /** This node has ended the task from outside. The row is as it was before that. */
  ended?(task: TaskRow): void;

  /** The node is about to stop, and waits for this before it hands its leases back. */
  drain?(): Promise<void>;

  /** Throws if the answer fails the question's schema. Gives the stored form of what it parsed. */
  checkAnswer(
    task: NewTask,
    past: Past,
    name: string,
    answer: Message,
  ): Promise<string | undefined>;
}
