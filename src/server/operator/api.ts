/**
 * The operator API, as its clients see it. Paths are below `/dashboard/api/`; bodies are JSON, and
 * times are milliseconds since the epoch. Every path but `login` needs the session cookie or
 * `Authorization: Bearer TOKEN`, and answers 401 without. A POST from another origin gets 403.
 */

import type { QuestionInfo } from "../../protocol/extensions.ts";
import type { Message, Metadata, Part, Task, TaskEvent, TaskState } from "../../protocol/types.ts";
import type { Usage } from "../../protocol/usage.ts";

/** The body of every reply that is not 2xx. A stale answer is 409. */
export interface Refusal {
  error: { code: string; message: string; hint?: string; field?: string };
}

/** `POST login` sets the cookie and gives the `Session`. The login link is `/dashboard/#token=TOKEN`. */
export interface Login {
  token: string;
  /** Recorded with what this person does. With a bearer token, the header `Longhaul-Operator`. */
  name?: string;
}

/** `GET session`. `POST logout` clears the cookie, and gives `{}`. */
export interface Session {
  /** "operator", unless a name was given. */
  operator: string;
  /** The server's clock. */
  now: number;
  hasInspector: boolean;
}

/** `GET agents` */
export interface AgentList {
  agents: AgentSummary[];
}

export interface AgentSummary {
  name: string;
  description: string;
  revision: string;
  /** Where it is served, from the root of this server. */
  path: string;
  skills: { id: string; name: string; description: string; examples?: string[] }[];
}

/** The query of `GET tasks` and `GET counts`. Mirrors that have a parent are found only by `id`. */
export interface TaskQuery {
  agent?: string;
  /** One state, or several with commas between. */
  state?: string;
  contextId?: string;
  caller?: string;
  /** On the time of the status. `since` includes its boundary, and `until` does not. */
  since?: number;
  until?: number;
  /** An id, or the start of one. */
  id?: string;
  flag?: "stuck" | "stranded";
  /** 50 unless given, and at most 500. */
  limit?: number;
  cursor?: string;
}

/** `GET tasks`, newest status first. */
export interface TaskPage {
  tasks: TaskSummary[];
  /** The `cursor` of the next page, if there is one. */
  next?: string;
}

/** `GET counts`, for the same query without its `state`. A state with no tasks is absent. */
export interface TaskCounts {
  states: Partial<Record<TaskState, number>>;
  stuck: number;
  stranded: number;
}

export interface TaskSummary {
  id: string;
  agent: string;
  revision: string;
  contextId: string;
  /** The caller's id, which is unique only within a scheme and a tenant. */
  caller: string;
  scheme?: string;
  /** That of the caller's credential. */
  tenant?: string;
  /** The one that the request named. Nobody has vouched for it. */
  requestedTenant?: string;
  /** It belongs to an authenticated caller, whose context an operator cannot continue. */
  isOwned: boolean;
  state: TaskState;
  generation: number;
  /** Also grows when a step ends with no event. */
  version: number;
  createdAt: number;
  statusAt: number;
  deadlineAt?: number;
  /** The start of its first message's text. */
  title: string;
  /** It has waited for a person for over an hour, or has been due for a minute with no node taking it. */
  isStuck: boolean;
  /** It is live, and this node does not serve its agent and revision. */
  isStranded: boolean;
  /** On a mirror: the task that delegated. */
  parentId?: string;
}

/** `GET tasks/ID`. With `?artifacts=false` the task has none, which is cheap however large they are. */
export interface TaskDetail {
  summary: TaskSummary;
  /** As GetTask gives it, with links to large files signed. */
  task: Task;
  /** Of the last event in `task`. Fold `events?after=` this onto it. */
  generation: number;
  /** Oldest first. */
  timeline: TimelineEntry[];
  /** The error behind a failure, which the caller is not shown. */
  error?: ErrorReport;
  webhooks: WebhookReport[];
  /** The failed task that this one is a retry of, and the retry of this one. */
  retryOf?: string;
  retriedAs?: string;
  /** It has delegated, or is a mirror: `tree` has more than one node. */
  hasTree: boolean;
  /** It is the inspector's copy of another agent's task. */
  isInspected?: boolean;
}

export interface ErrorReport {
  name: string;
  message: string;
  code?: string | number;
  stack?: string;
}

export type TimelineEntry = { at: number } & (
  | { kind: "state"; state: TaskState; generation: number; text?: string }
  /** An operation ended. `reused`: its result came from the task that this one is a retry of. */
  | {
      kind: "step";
      operation: string;
      name: string;
      outcome: "done" | "failed" | "answered" | "expired" | "reused";
      error?: ErrorReport;
      usage?: Usage;
    }
  | { kind: "retry"; name: string; attempt: number; until: number; error: ErrorReport }
  /** A sleep. A wait for a person is a `state`. */
  | { kind: "wait"; name: string; until: number }
  | { kind: "escalation"; name: string; queue: string }
  /** A node took the task up after its holder died. */
  | { kind: "recovery"; crashes: number }
  | { kind: "action"; action: Action; by: string; detail?: string }
);

export type Action = "send" | "answer" | "credential" | "cancel" | "retry" | "redrive";

/** Its secrets are masked. Tries are not on the change feed: poll while it is being delivered. */
export interface WebhookReport {
  id: string;
  url: string;
  state: "idle" | "delivering" | "retrying" | "given up";
  /** The generation up to which its receiver is owed nothing. */
  delivered: number;
  failures: number;
  nextTryAt?: number;
  gaveUpAt?: number;
  /** The last ten, oldest first. */
  attempts: WebhookAttempt[];
}

export interface WebhookAttempt {
  at: number;
  /** Absent for the ownership challenge. */
  generation?: number;
  status?: number;
  error?: string;
}

/** `GET tasks/ID/events?after=GENERATION`: about 1 MiB at most, for `TaskReducer`. */
export interface EventPage {
  /** Numbered from `after + 1` without gaps. Each has its number in `metadata.generation`. */
  events: TaskEvent[];
  /** Of the last event here: the next `after`. */
  generation: number;
  hasMore: boolean;
}

/** `GET tasks/ID/export`, as a download. */
export interface TaskExport extends TaskDetail {
  events: TaskEvent[];
}

/** `GET tasks/ID/tree`: the task and all below it, as far as this store knows. A mirror gives its parent's. */
export interface TreeNode {
  /** A task here, or the mirror of a hop. Either opens with `tasks/ID`. */
  id: string;
  /** For a hop, the other agent's name or address. */
  agent: string;
  state: TaskState;
  startedAt: number;
  endedAt?: number;
  /** With all that is below it. Absent is unknown, not zero. */
  usage?: Usage;
  hop?: {
    /** The name given to `task.delegate`. */
    operation?: string;
    /** The child's id on the other agent. If that is in this store, `children` are its hops. */
    taskId?: string;
    isLocal: boolean;
    verdict?: string;
    cancel?: { by: string; reason: string; isConfirmed: boolean };
  };
  children: TreeNode[];
}

/** `GET inbox?agent=&limit=&cursor=`: what waits for a person, the longest wait first. */
export interface Inbox {
  items: InboxItem[];
  total: number;
  next?: string;
}

export interface InboxItem {
  task: TaskSummary;
  /** An `ask` takes `answer`; an `authorize` takes `credential`, or `answer` in words. */
  operation: "ask" | "authorize";
  question: QuestionInfo;
  prompt: Part[];
}

/** `GET overview?since=&until=&buckets=`: by default the last 24 h in 48 buckets, of tasks that ended. */
export interface Overview {
  since: number;
  until: number;
  bucketMs: number;
  agents: { agent: string; buckets: Bucket[] }[];
}

/** Every bucket is present, oldest first. */
export interface Bucket {
  at: number;
  completed: number;
  /** FAILED or REJECTED. */
  failed: number;
  canceled: number;
  /** From creation to the end. Absent if nothing ended. */
  meanMs?: number;
  maxMs?: number;
  /** Absent if no task reported one. */
  cost?: number;
}

/** `POST agents/NAME/messages` starts a task, whose caller is "operator". */
export interface SendAction {
  parts: Part[];
  contextId?: string;
  metadata?: Metadata;
  /** Give a UUID, and a repeat of the request is the same send. */
  messageId?: string;
}

/** An agent may answer with a bare Message, and no task. */
export type Sent = Acted | { message: Message };

/** `POST tasks/ID/answer` */
export interface AnswerAction {
  /** The `name` of the question that the person saw. */
  question: string;
  parts: Part[];
}

/** `POST tasks/ID/credential` */
export interface CredentialAction {
  question: string;
  credential: string;
}

/** `POST tasks/ID/cancel`. A mirror is told to stop, and ends once its child has confirmed. */
export interface CancelAction {
  reason?: string;
}

/** `POST tasks/ID/retry` gives the new task. A task is retried once: a second time is 409. */
export interface RetryAction {
  /** Operations to run again, whether they failed or succeeded. */
  rerun?: string[];
  /** Confirms that what is not in `rerun` still holds, where a retry would be refused as doubtful. */
  reuseRest?: boolean;
}

/** What an action gives. */
export interface Acted {
  taskId: string;
  generation: number;
}

/** `POST tasks/ID/redrive` takes up the task's webhooks that were given up, or only this one. */
export interface RedriveAction {
  webhookId?: string;
}

export interface Redriven {
  count: number;
}

/**
 * `GET changes` is the one event stream; each `data:` is one of these. The first is a `reset`, and
 * one comes at least every 15 s, if only with no tasks, so silence means a dead connection.
 */
export type Change =
  /** Read again whatever is shown: the connection is new, or its reader fell too far behind. */
  | { kind: "reset" }
  /** Each task at most once, as it now is. It may be one that the reader has never seen. */
  | { kind: "tasks"; tasks: TaskChange[] };

export interface TaskChange {
  id: string;
  generation: number;
  version: number;
  state: TaskState;
  /** If this and `state` are as they were, lists and counts have not changed. */
  statusAt: number;
  parentId?: string;
}
