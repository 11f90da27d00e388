/** A2A's JSON-RPC binding, with no more in the way than a benchmark needs. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createParser } from "eventsource-parser";
import type { Part, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "longhaul";
import type { Dispatcher } from "undici";

const HEADERS: Readonly<Record<string, string>> = {
  "a2a-version": "1.0",
  "content-type": "application/json",
};

export interface Result {
  task?: Task;
  statusUpdate?: TaskStatusUpdateEvent;
  artifactUpdate?: TaskArtifactUpdateEvent;
}

export function request(method: string, params: object): string {
  return JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
}

/** With a UUID, as real clients send, so Longhaul pays for its deduplication. */
export function sending(text: string, taskId?: string): object {
  return { message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }], taskId } };
}

/** Hands over the reply's bytes as they come, and resolves at their end. */
export function post(
  connection: Dispatcher,
  body: string,
  onData: (bytes: Buffer) => void,
): Promise<void> {
  return new Promise((resolve, reject) => {
    connection.dispatch(
      { path: "/", method: "POST", headers: HEADERS, body },
      {
        // Its presence tells undici which of its two handler interfaces this is.
        onRequestStart: () => {},
        onResponseData: (_, bytes) => onData(bytes),
        onResponseEnd: () => resolve(),
        onResponseError: (_, error) => reject(error),
      },
    );
  });
}

export function resultOf(json: string): Result {
  const { result } = JSON.parse(json) as { result?: Result };
  if (!result) assert.fail(`The server answered ${json.slice(0, 500)}`);
  return result;
}

/** Takes an event stream's text, in pieces of any size. */
export function eventReader(onEvent: (event: Result) => void): (text: string) => void {
  return createParser({ onEvent: ({ data }) => onEvent(resultOf(data)) }).feed;
}

export function partsOf({ artifactUpdate }: Result): Part[] {
  return artifactUpdate?.artifact.parts ?? [];
}

export async function call(
  connection: Dispatcher,
  method: string,
  params: object,
): Promise<Result> {
  const pieces: Buffer[] = [];
  await post(connection, request(method, params), (bytes) => pieces.push(bytes));
  return resultOf(Buffer.concat(pieces).toString());
}
