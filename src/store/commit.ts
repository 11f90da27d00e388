/** The one way to change a task, and the SQL for it that every adapter shares. */

import { isTerminal, TERMINAL_STATES } from "../protocol/states.ts";
import type { TaskState } from "../protocol/types.ts";
import type { NewTask, NewWebhook, ReplyRow } from "./rows.ts";

/** Who runs the task next, and when. A commit without one leaves that as it is. */
export type Schedule =
  | { kind: "hold"; holder: string; leaseMs: number }
  | { kind: "release"; dueAt: number }
  /** Due at once, unless a node holds it already. */
  | { kind: "wake" };

/** Applied whole or not at all. A task that has ended refuses every commit. */
export interface TaskCommit {
  taskId: string;
  create?: NewTask;
  /** The lease holder's condition: nobody else has committed or claimed since. */
  ifVersion?: number;
  /** An answer's condition: this question is still open. */
  ifQuestion?: string;
  /** One line each. The store numbers them, so a cancel never has to race a stream for a number. */
  events: readonly string[];
  /** The status after the last of the events; absent if they are all artifact updates. */
  status?: { state: TaskState; at: number; question: string | null };
  /** The task's total so far, if the events report one. */
  cost?: number;
  checkpoints?: string;
  /** Forgets earlier crashes. */
  progressed?: boolean;
  schedule?: Schedule;
  secret?: { name: string; sealed: string };
  /** It is owed this commit's events, and all later ones. */
  webhook?: NewWebhook;
  /** Recorded with the commit. A creation whose key is already known is a duplicate. */
  sendKey?: string;
}

export interface ReplyCommit {
  reply: ReplyRow;
  sendKey?: string;
}

/** Gives a webhook to a task, ended or not. Refused if the task is unknown, or has `limit` others. */
export interface WebhookCommit {
  taskId: string;
  webhook: NewWebhook;
  limit: number;
}

export type Commit = TaskCommit | ReplyCommit | WebhookCommit;

export interface Applied {
  kind: "applied";
  generation: number;
  version: number;
  epoch: number;
  /** Present if it made a webhook due. */
  wokeWebhooks?: true;
}

/** `refused`: a condition failed, the task has ended or is unknown, or its id is taken. */
export type Outcome = Applied | { kind: "refused" } | { kind: "duplicate" };

/** A task commit as the named values that the statements below take. */
export interface CommitValues {
  taskId: string;
  ifVersion: number | null;
  ifQuestion: string | null;
  eventCount: number;
  state: TaskState | null;
  statusAt: number | null;
  question: string | null;
  cost: number | null;
  schedule: Schedule["kind"] | "keep" | "end";
  holder: string | null;
  /** The length of the lease for `hold`, the time for `release`. */
  due: number | null;
  progressed: number;
  sendKey: string | null;
  network: string | null;
  parentId: string | null;
  trace: string | null;
}

export function commitValues(commit: TaskCommit): CommitValues {
  const { status, schedule } = commit;
  const ends = status !== undefined && isTerminal(status.state);
  const hold = schedule?.kind === "hold" && !ends ? schedule : undefined;

  return {
    taskId: commit.taskId,
    ifVersion: commit.ifVersion ?? null,
    ifQuestion: commit.ifQuestion ?? null,
    eventCount: commit.events.length,
    state: status?.state ?? null,
    statusAt: status?.at ?? null,
    question: status?.question ?? null,
    cost: commit.cost ?? null,
    schedule: ends ? "end" : (schedule?.kind ?? "keep"),
    holder: hold?.holder ?? null,
    due: hold?.leaseMs ?? (schedule?.kind === "release" ? schedule.dueAt : null),
    progressed: commit.progressed ? 1 : 0,
    sendKey: commit.sendKey ?? null,
    network: commit.create?.network ?? null,
    parentId: commit.create?.parentId ?? null,
    trace: commit.create?.trace ?? null,
  };
}

export interface WebhookValues extends Omit<NewWebhook, "id" | "sealed"> {
  webhookId: string;
  webhookSealed: string;
  webhookLimit: number | null;
}

export function webhookValues({ id, sealed, ...rest }: NewWebhook, limit?: number): WebhookValues {
  return { ...rest, webhookId: id, webhookSealed: sealed, webhookLimit: limit ?? null };
}

/** How an adapter refers to one of the values, or to the database's time. */
export type Reference = (
  name: keyof CommitValues | keyof NewTask | keyof WebhookValues | "now",
) => string;

/** The column list and the expressions of an INSERT into `tasks`. */
export function creationSql(v: Reference): { columns: string; values: string } {
  return {
    columns: `id, agent, revision, owner, network, caller, context_id, created_at, deadline_at,
      partial_artifacts, state, status_at, question, generation, version, written,
      holder, epoch, claimed_at, due_at, crashes, lifetime, parent_id, trace, sent_at, received_at, has_children`,
    values: `${v("taskId")}, ${v("agent")}, ${v("revision")}, ${v("owner")}, ${v("network")},
      ${v("caller")}, ${v("contextId")}, ${v("createdAt")}, ${v("deadlineAt")}, ${v("partialArtifacts")},
      ${v("state")}, ${v("statusAt")}, ${v("question")}, ${v("eventCount")}, 1, 0,
      ${v("holder")}, 1, ${v("now")}, ${dueSql(v, v("now"))}, 0, 0,
      ${v("parentId")}, ${v("trace")}, ${sentSql(v, "0")}, 0, 0`,
  };
}

/**
 * The clauses of an UPDATE of `tasks AS t`. It sets `counters` and `standing`, though a commit with
 * no status and no schedule changes nothing in the second.
 */
export function updateSql(v: Reference): Record<"counters" | "standing" | "where", string> {
  // Not NOT IN, for which SQLite builds a temporary table each time.
  const isLive = TERMINAL_STATES.map((state) => `t.state <> '${state}'`).join(" AND ");
  const woken = `CASE WHEN ${v("schedule")} = 'wake' AND t.holder IS NULL
    THEN ${v("now")} ELSE t.due_at END`;

  return {
    counters: `version = t.version + 1,
      written = coalesce(${v("ifVersion")} + 1, t.written),
      generation = t.generation + ${v("eventCount")},
      cost = coalesce(${v("cost")}, t.cost),
      crashes = CASE WHEN ${v("progressed")} = 1 THEN 0 ELSE t.crashes END,
      sent_at = ${sentSql(v, "t.sent_at")}`,
    standing: `state = coalesce(${v("state")}, t.state),
      status_at = coalesce(${v("statusAt")}, t.status_at),
      question = CASE WHEN ${v("state")} IS NULL THEN t.question ELSE ${v("question")} END,
      holder = CASE WHEN ${v("schedule")} IN ('keep', 'wake') THEN t.holder ELSE ${v("holder")} END,
      epoch = CASE WHEN ${v("schedule")} = 'hold' THEN t.epoch + 1 ELSE t.epoch END,
      claimed_at = CASE WHEN ${v("schedule")} = 'hold' THEN ${v("now")} ELSE t.claimed_at END,
      due_at = ${dueSql(v, woken)}`,
    where: `t.id = ${v("taskId")}
      AND ${isLive}
      AND (${v("ifVersion")} IS NULL OR t.version = ${v("ifVersion")})
      AND (${v("ifQuestion")} IS NULL OR t.question = ${v("ifQuestion")})`,
  };
}

/**
 * `mark`, then `give`, add a webhook after the task's row has been written; `wake` follows every
 * commit with events for a marked task. All three run under the lock on the task's row.
 */
export function webhookSql(v: Reference): { mark: string; give: string; wake: string } {
  const start = `t.generation - ${v("eventCount")}`;

  return {
    mark: `UPDATE tasks SET has_webhooks = 1 WHERE id = ${v("taskId")}`,
    give: `INSERT INTO webhooks AS w (task_id, id, agent, origin, sealed, traceparent, created_at,
        version, delivered, horizon, failures, attempts)
      SELECT t.id, ${v("webhookId")}, t.agent, ${v("origin")}, ${v("webhookSealed")},
        ${v("traceparent")}, ${v("now")}, 1, ${start}, ${start}, 0, '[]'
      FROM tasks AS t
      WHERE t.id = ${v("taskId")} AND (${v("webhookLimit")} IS NULL OR ${v("webhookLimit")} >
        (SELECT count(*) FROM webhooks WHERE task_id = t.id AND id <> ${v("webhookId")}))
      ON CONFLICT (task_id, id) DO UPDATE SET
        origin = excluded.origin, sealed = excluded.sealed, version = w.version + 1,
        traceparent = coalesce(excluded.traceparent, w.traceparent),
        failures = 0, failing_since = NULL, gave_up_at = NULL,
        due_at = CASE WHEN w.holder IS NOT NULL THEN w.due_at
          WHEN w.delivered < excluded.delivered THEN ${v("now")} END`,
    wake: `UPDATE webhooks SET due_at = ${v("now")}
      WHERE task_id = ${v("taskId")} AND due_at IS NULL AND gave_up_at IS NULL`,
  };
}

function dueSql(v: Reference, otherwise: string): string {
  return `CASE ${v("schedule")}
    WHEN 'hold' THEN ${v("now")} + ${v("due")}
    WHEN 'release' THEN ${v("due")}
    WHEN 'end' THEN NULL
    ELSE ${otherwise} END`;
}

function sentSql(v: Reference, otherwise: string): string {
  return `CASE WHEN ${v("sendKey")} IS NULL THEN ${otherwise} ELSE ${v("now")} END`;
}
