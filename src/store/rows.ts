/** The tables, as queries see them. Times are milliseconds since the epoch; payloads are opaque. */

import type { TaskState } from "../protocol/types.ts";

/** What is fixed when a task is created. */
export interface NewTask {
  id: string;
  agent: string;
  revision: string;
  /** Scopes every query that a caller makes. */
  owner: string;
  /** Only for a stranger: a keyed digest of where they called from. It is their account. */
  network?: string | null;
  /** The caller as the agent sees it, in JSON. */
  caller: string;
  contextId: string;
  createdAt: number;
  deadlineAt: number | null;
  partialArtifacts: "keep" | "discard";
  /** Its place in a trace: a W3C `traceparent`, then a space and any `tracestate`. */
  trace?: string | null;
  /** The task that this one does work for. */
  parentId?: string | null;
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
  /** When the last send that could be repeated was accepted, or 0. */
  sentAt: number;
  /** 1 from when it first delegates until its children have been told that it has ended. */
  hasChildren: number;
  /** When its caller was first sent the task as it ended, or 0. */
  receivedAt: number;
  /** 1 once it has been given a webhook, so that other tasks' commits never look for one. */
  hasWebhooks: number;
  /** The last total that it reported. */
  cost: number | null;
  /** `TIME:CRASHES ` for each time that it was taken over from a dead holder. */
  recoveries: string | null;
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

export interface BlobRow {
  id: string;
  /** The task or reply that it goes with. */
  ownerId: string;
  /** Its file name and media type, in JSON. */
  label: string;
  shelf: string;
  pieceBytes: number;
  size: number;
  /** Null until every piece is written, and once its owner has been removed. */
  sha256: string | null;
  /** When to see whether it belongs to anything. Removing its owner sets this to 0. */
  checkAt: number | null;
}

/** What a caller gives. One with the id of an earlier one replaces it, and keeps its place in the log. */
export interface NewWebhook {
  id: string;
  /** Scheme, host and port: all of the URL that is kept in the clear. */
  origin: string;
  /** The URL, token and credentials. */
  sealed: string;
  /** Of the request that gave it. */
  traceparent: string | null;
}

/** A push configuration, and its place in its task's log. Together with the log, this is the outbox. */
export interface WebhookRow extends NewWebhook {
  taskId: string;
  agent: string;
  createdAt: number;
  /** Counts the times that it has been given. */
  version: number;
  /** The number of the last event that its receiver is not owed. */
  delivered: number;
  /** Chunks are joined up to this event. It is fixed before they are sent, so a repeat is the same post. */
  horizon: number;
  /** The claim under which it is being delivered. */
  holder: string | null;
  /** When its lease runs out or its next try is due. Null if it is owed nothing, or was given up. */
  dueAt: number | null;
  /** Tries that have failed since one succeeded, and the time of the first. */
  failures: number;
  failingSince: number | null;
  gaveUpAt: number | null;
  /** A keyed hash of the URL that has answered the ownership challenge. */
  proven: string | null;
  /** The latest tries, in JSON. */
  attempts: string;
}

/** Something that an operator did to a task. */
export interface ActionRow {
  taskId: string;
  id: string;
  createdAt: number;
  action: string;
  operator: string;
  /** In JSON, because it may hold characters that a database's text cannot. */
  detail: string | null;
}

/** Each task is tallied in the hour of its last status, and again in its 5 s. Part of the store's format. */
export const TALLY_SPANS: readonly [long: number, short: number] = [3_600_000, 5000];

/** How many tasks there are of one kind. It follows from `tasks`, and is never written or exported. */
export interface TallyRow extends Pick<TaskRow, "owner" | "agent" | "state"> {
  span: number;
  /** Some time in the span. */
  statusAt: number;
  isChild: number;
  tasks: number;
}

export interface Tables {
  actions: ActionRow;
  blobs: BlobRow;
  blobPieces: { blobId: string; place: number; bytes: Uint8Array };
  tasks: TaskRow;
  /** Tasks that have gone, whose logs and mirrors are still to be cleared. */
  removedTasks: { id: string; parentId: string | null };
  tallies: TallyRow;
  events: EventsRow;
  checkpoints: CheckpointsRow;
  secrets: SecretRow;
  sends: SendRow;
  replies: ReplyRow;
  webhooks: WebhookRow;
  settings: { name: string; value: string };
}
