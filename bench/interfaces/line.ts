/** One caller's way to a server. Every interface takes and gives A2A 1.0 JSON, so one job fits all. */

import type {
  ListTasksRequest,
  Message,
  Part,
  Task,
  TaskArtifactUpdateEvent,
  TaskStatusUpdateEvent,
} from "longhaul";
import type { Server } from "../harness/server.ts";

export interface Sending {
  message: Message;
  configuration?: object;
}

export type Request =
  | { method: "SendMessage" | "SendStreamingMessage"; params: Sending }
  | { method: "GetTask" | "SubscribeToTask"; params: { id: string } }
  | { method: "ListTasks"; params: ListTasksRequest }
  /** Not A2A's: the bytes at a URL, which may be a file of the task `id`. */
  | { method: "Fetch"; params: { url: string; id?: string } };

/** A reply, or one event of a stream. */
export interface Result {
  task?: Task;
  statusUpdate?: TaskStatusUpdateEvent;
  artifactUpdate?: TaskArtifactUpdateEvent;
  tasks?: Task[];
  totalSize?: number;
  nextPageToken?: string;
  bytes?: Buffer;
}

/** Decoding waits until it is called, after the clock has stopped, and so takes nothing from the server. */
export type Reply = () => Result[];

export interface Line {
  /** One at a time. Resolves at the end of the reply. */
  call(request: Request): Promise<Reply>;
  close(): unknown;
}

export type Dial = (server: Server) => Promise<Line>;

export function partsOf({ artifactUpdate }: Result): Part[] {
  return artifactUpdate?.artifact.parts ?? [];
}

/** What a reply holds where a Task or a page comes with no member to name it. */
export function asResult({ method }: Request, body: object): Result {
  return method === "GetTask" ? { task: body as Task } : body;
}

export function unsupported({ method }: Request): never {
  throw new Error(`This interface has no ${method}`);
}
