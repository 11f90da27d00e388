/** JSON-RPC, HTTP+JSON and the dashboard's API. */

import assert from "node:assert/strict";
import { createParser } from "eventsource-parser";
import type { Server } from "../harness/server.ts";
import { type Connection, openConnection } from "./connection.ts";
import {
  asResult,
  type Dial,
  type Line,
  type Reply,
  type Request,
  type Result,
  unsupported,
} from "./line.ts";

export const VERSION: Readonly<Record<string, string>> = { "a2a-version": "1.0" };

/** A request as it is sent, and how to read each JSON text that answers it. */
export interface Translation {
  target: string;
  /** Absent for a GET. */
  body?: string;
  read(json: string): Result;
}

export function jsonRpc(server: Server, headers: Record<string, string> = {}): Promise<Line> {
  return overHttp(server, { ...VERSION, ...headers }, (request) => ({
    target: "/",
    body: envelope(request.method, request.params),
    read: (json) => asResult(request, resultOf(json)),
  }));
}

export const rest: Dial = (server) =>
  overHttp(server, VERSION, (request) => {
    const { method, params } = request;
    const read = (json: string): Result => asResult(request, JSON.parse(json));
    if (method === "GetTask") return { target: `/tasks/${params.id}`, read };
    if (method === "ListTasks") return { target: `/tasks?${queryOf(params)}`, read };
    const target = method === "SendMessage" ? "/message:send" : "/message:stream";
    return { target, body: JSON.stringify(params), read };
  });

export const dashboardApi: Dial = (server) =>
  overHttp(server, { authorization: `Bearer ${server.operatorToken}` }, (request) => {
    const { method, params } = request;
    const read = JSON.parse;
    if (method === "GetTask") return { target: `/dashboard/api/tasks/${params.id}`, read };
    if (method !== "ListTasks") return unsupported(request);
    const query = queryOf({ contextId: params.contextId, limit: params.pageSize });
    return { target: `/dashboard/api/tasks?${query}`, read };
  });

export async function overHttp(
  { url }: Server,
  headers: Record<string, string>,
  translate: (request: Request) => Translation,
): Promise<Line> {
  const connection = await openConnection(url, headers);
  return {
    async call(request) {
      if (request.method === "Fetch") return fetchBytes(connection, request.params.url);
      const { target, body, read } = translate(request);
      const bytes = await connection.exchange(body ? "POST" : "GET", target, body);
      const isStream = request.method === "SendStreamingMessage";
      return () => (isStream ? eventsOf(`${bytes()}`) : [`${bytes()}`]).map((json) => read(json));
    },
    close: connection.close,
  };
}

export function envelope(method: string, params: object): string {
  return JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
}

export function resultOf(json: string): Result {
  const { result } = JSON.parse(json) as { result?: Result };
  return result ?? assert.fail(`The server answered ${json.slice(0, 500)}`);
}

async function fetchBytes(connection: Connection, url: string): Promise<Reply> {
  const { pathname, search } = new URL(url);
  const bytes = await connection.exchange("GET", pathname + search);
  return () => [{ bytes: bytes() }];
}

function eventsOf(text: string): string[] {
  const events: string[] = [];
  createParser({ onEvent: ({ data }) => events.push(data) }).feed(text);
  assert.ok(events.length > 0, `The server answered ${text.slice(0, 500)}`);
  return events;
}

function queryOf(params: object): URLSearchParams {
  return new URLSearchParams(Object.entries(params));
}
