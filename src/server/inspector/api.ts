/** The inspector's part of the operator API. These paths exist only under `longhaul inspect`. */

import type { AgentCard } from "../../protocol/card.ts";
import type { CardDefect } from "../../protocol/card-defects.ts";
import type { Departure } from "../../protocol/departures.ts";
import type { Task, TaskState } from "../../protocol/types.ts";

/**
 * `POST connections` gives the `Connection`. The URL is the agent's or its card's. The same URL
 * again, or the connection's name, reads the card again and replaces any headers that are given.
 */
export type Connect = ({ url: string } | { name: string }) & {
  /** Sent to that origin only, and stored encrypted. */
  headers?: Record<string, string>;
};

/** `GET connections` */
export interface ConnectionList {
  connections: Connection[];
}

/** Its tasks are those of the agent `name`, to which `POST agents/NAME/messages` sends. */
export interface Connection {
  name: string;
  url: string;
  headerNames: string[];
  card: AgentCard;
  defects: CardDefect[];
  warnings: string[];
  /** Why it cannot be called, though its card could be read. */
  problem?: string;
}

/** `GET connections/NAME/tasks?cursor=`: what the agent itself lists, wherever it was started. */
export interface RemoteTasks {
  tasks: RemoteTask[];
  next?: string;
  /** Why the agent gave no list. */
  problem?: string;
}

export interface RemoteTask {
  id: string;
  state: TaskState;
  statusAt?: number;
  title: string;
}

/** `POST connections/NAME/follow` gives, as `Acted`, the task here that shows the agent's. */
export interface Follow {
  taskId: string;
}

/** `GET tasks/ID/held`: the agent's own ids for a task here, and its answer to GetTask now. */
export interface Held {
  taskId?: string;
  contextId?: string;
  task?: Task;
  /** Why there is an id but no task. */
  problem?: string;
}

/** `GET connections/NAME/wire`: since this process started, newest first, with secrets masked. */
export interface WireLog {
  exchanges: WireExchange[];
  departures: (Departure & { count: number })[];
}

export interface WireExchange {
  id: number;
  at: number;
  /** The A2A method, or the HTTP method and path. */
  label: string;
  url: string;
  requestHeaders: Record<string, string>;
  /** Bodies are cut short. */
  requestBody?: string;
  status?: number;
  responseBody?: string;
  /** Until the headers came, and until the body ended. */
  headersMs?: number;
  totalMs?: number;
  error?: string;
}
