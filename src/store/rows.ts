/** The tables, as queries see them. Times are milliseconds since the epoch; payloads are opaque. */

import type { TaskState } from "../protocol/types.ts";

/** What is fixed when a task is created. */
export interface NewTask {
  id: string;
  agent: string;
  revision: string;
  /** Scopes every query that a caller makes. */
  owner: string;
  /** The caller as the agent sees it, in JSON. */
  caller: string;
  contextId: string;
  createdAt: number;
  deadlineAt: number | null;
  partialArtifacts: "keep" | "discard";
}

export interface TaskRow extends NewTask {
  state: TaskState;
  /** 0 if the status has no time. */
  statusAt: number;
  /** The open question, if any. */
  question: string | null;
  /** The number of the last event. */
  generation: number;
  /** Counts commits and claims. */
  version: number;
  /** The version that the last commit by a lease holder produced. */
  written: number;
  /** The node that holds the lease, or held it when it died. */
  holder: string | null;
  /** Counts leases. */
  epoch: number;
  claimedAt: number;
  /** When the task next needs a node: its lease runs out or its wait is over. Null once it has ended. */
  dueAt: number | null;
  /** Leases that ran out since the task last made progress. */
  crashes: number;
  /** How long, at most, the last of those leases was held. */
  lifetime: number;
}

/** The events of one commit, one to a line. */
export interface EventsRow {
  taskId: string;
  /** The number of the last event in the row. */
  generation: number;
  /** 1 if the row holds nothing but artifact updates. */
  artifactsOnly: number;
  size: number;
  payload: string;
}

/** The checkpoints of one commit. */
export interface CheckpointsRow {
  taskId: string;
  version: number;
  createdAt: number;
  payload: string;
}

export interface SecretRow {
  taskId: string;
  name: string;
  sealed: string;
}

/** A send that was accepted, kept so that a repeat finds what the first one made. */
export interface SendRow {
  key: string;
  kind: "task" | "reply";
  targetId: string;
  createdAt: number;
}

/** A message that was answered without a task, with its answer. */
export interface ReplyRow {
  id: string;
  agent: string;
  owner: string;
  contextId: string;
  createdAt: number;
  payload: string;
}

export interface Tables {
  tasks: TaskRow;
  events: EventsRow;
  checkpoints: CheckpointsRow;
  secrets: SecretRow;
  sends: SendRow;
  replies: ReplyRow;
  settings: { name: string; value: string };
}
