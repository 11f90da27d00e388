/** Single calls, for setting a scenario up. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { Message, Part, Task, TaskState } from "longhaul";
import { jsonRpc } from "../interfaces/http.ts";
import type { Request, Result, Sending } from "../interfaces/line.ts";
import type { Order } from "../servers/work.ts";
import type { Server } from "./server.ts";

export type Place = Pick<Message, "taskId" | "contextId">;

/** With a UUID, as real clients send, so Longhaul pays for its deduplication. */
export function sending(order: Order | string, place?: Place, ...more: Part[]): Sending {
  const text = typeof order === "string" ? order : JSON.stringify(order);
  const parts = [{ text }, ...more];
  return { message: { messageId: randomUUID(), role: "ROLE_USER", parts, ...place } };
}

export async function call(server: Server, request: Request): Promise<Result> {
  const line = await jsonRpc(server);
  const reply = await line.call(request).finally(line.close);
  return reply()[0] as Result;
}

/** Waits until the task ends or asks, and throws unless it is then in `state`. */
export async function send(
  server: Server,
  params: Sending,
  state: TaskState = "TASK_STATE_COMPLETED",
): Promise<Task> {
  const { task } = await call(server, { method: "SendMessage", params });
  assert.equal(task?.status.state, state, JSON.stringify(task?.status));
  return task;
}

/** Waits only until the task is accepted. */
export async function begin(server: Server, { message }: Sending): Promise<Task> {
  const params = { message, configuration: { returnImmediately: true } };
  const { task } = await call(server, { method: "SendMessage", params });
  return task ?? assert.fail("No task began");
}

export async function countTasks(server: Server, status: TaskState): Promise<number> {
  const { totalSize } = await call(server, {
    method: "ListTasks",
    params: { status, pageSize: 1 },
  });
  return totalSize ?? assert.fail("The list has no total");
}

/** In the order of `items`, with at most `width` under way. */
export async function mapAtMost<Item, Value>(
  width: number,
  items: readonly Item[],
  work: (item: Item) => Promise<Value>,
): Promise<Value[]> {
  const values: Value[] = [];
  const waiting = items.entries();
  const keepWorking = async (): Promise<void> => {
    for (const [index, item] of waiting) values[index] = await work(item);
  };
  await Promise.all(Array.from({ length: width }, keepWorking));
  return values;
}
