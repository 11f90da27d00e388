/** A bare A2A caller over real sockets. It retries nothing and hides nothing. */

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { text as readText } from "node:stream/consumers";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { expect, onTestFinished } from "vitest";
import { TaskReducer } from "../../src/protocol/reducer.ts";

/** `code` is the binding's own; `reason`, `field` and `taskId` are the same on both. */
export class RpcError extends Error {
  constructor(error, { status, headers }) {
    super(error.message);
    const data = error.data ?? error.details;
    const [info, badRequest] = data ?? [];
    Object.assign(this, { code: error.code, data, status, headers });
    this.reason = info?.reason;
    this.taskId = info?.metadata?.taskId;
    this.field = badRequest?.fieldViolations[0].field;
  }
}

/** `content` is a text or a list of parts. */
export function userMessage(content, fields = {}) {
  const parts = typeof content === "string" ? [{ text: content }] : content;
  return { messageId: randomUUID(), role: "ROLE_USER", parts, ...fields };
}

export function fold(events) {
  const reducer = new TaskReducer();
  for (const event of events) reducer.apply(event);
  return reducer.task();
}

export const stateOf = (event) => (event.task ?? event.statusUpdate)?.status.state.slice(11);
export const generationOf = (event) => Object.values(event)[0].metadata.generation;
export const statusText = (task) => task.status.message?.parts[0].text;

export function artifactText(task, name = "result") {
  const artifact = task.artifacts?.find((each) => each.name === name);
  return artifact?.parts.map((part) => part.text).join("");
}

/** What a call was refused with. */
export function refusal(call) {
  return call.then(
    (result) => expect.unreachable(`The call gave ${JSON.stringify(result).slice(0, 300)}`),
    (error) => error,
  );
}

/** Speaks JSON-RPC. */
export class Wire {
  constructor(url, headers = {}) {
    this.url = url;
    this.headers = { "a2a-version": "1.0", "content-type": "application/json", ...headers };
  }

  with(headers) {
    return new this.constructor(this.url, { ...this.headers, ...headers });
  }

  /** The same caller at another address. */
  at(url) {
    return new this.constructor(url, this.headers);
  }

  /** Any HTTP request below the agent's address. */
  http(method, path, body, init = {}) {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    return fetch(this.url + path, { method, headers: this.headers, body: text, ...init });
  }

  /** Like `http`, for what fetch will not send: any Host, or a body in chunks of unstated length. */
  async raw(method, path, chunks = []) {
    const sending = request(this.url + path, { method, headers: this.headers });
    onTestFinished(() => void sending.destroy());
    for (const chunk of chunks) sending.write(chunk);
    const [response] = await once(sending.end(), "response");
    const { statusCode: status, headers } = response;
    return new Response(await readText(response), { status, headers });
  }

  /** The HTTP response to an A2A method. */
  call(method, params, init) {
    return this.http("POST", "", { jsonrpc: "2.0", id: 1, method, params }, init);
  }

  async rpc(method, params, init) {
    return resultOf(await this.call(method, params, init));
  }

  /** A blocking send. Gives the Task, or the Message. */
  async send(content, fields, configuration) {
    const result = await this.rpc("SendMessage", {
      message: userMessage(content, fields),
      configuration,
    });
    return result.task ?? result.message;
  }

  start(content = "go", fields = {}) {
    return this.send(content, fields, { returnImmediately: true });
  }

  get(id) {
    return this.rpc("GetTask", { id });
  }

  list(params = {}) {
    return this.rpc("ListTasks", params);
  }

  async supply(id, name, credential) {
    const path = `/tasks/${id}/credentials/${encodeURIComponent(name)}`;
    return resultOf(await this.http("POST", path, { credential }));
  }

  cancel(id, metadata) {
    return this.rpc("CancelTask", { id, metadata });
  }

  /** The task, once it is in the state, which is named without its `TASK_STATE_`. */
  async until(id, state) {
    let task = {};
    await expect.poll(async () => stateOf({ task: (task = await this.get(id)) })).toBe(state);
    return task;
  }

  sendStream(content = "go", fields = {}) {
    return this.stream("SendStreamingMessage", { message: userMessage(content, fields) });
  }

  subscribe(id) {
    return this.stream("SubscribeToTask", { id });
  }

  /** The log after `cursor`, through the replay extension. */
  replay(id, cursor = 0) {
    return this.with({
      "a2a-extensions": "urn:longhaul:replay",
      "last-event-id": `${cursor}`,
    }).subscribe(id);
  }

  async stream(method, params) {
    const hangUp = new AbortController();
    onTestFinished(() => hangUp.abort());
    const response = await this.call(method, params, { signal: hangUp.signal });
    if (!response.headers.get("content-type").includes("event-stream")) return resultOf(response);
    return new Stream(response, hangUp);
  }
}

const REST_ROUTES = {
  SendMessage: "POST /message:send",
  SendStreamingMessage: "POST /message:stream",
  GetTask: "GET /tasks/ID",
  ListTasks: "GET /tasks",
  CancelTask: "POST /tasks/ID:cancel",
  SubscribeToTask: "POST /tasks/ID:subscribe",
  CreateTaskPushNotificationConfig: "POST /tasks/TASK/pushNotificationConfigs",
  GetTaskPushNotificationConfig: "GET /tasks/TASK/pushNotificationConfigs/ID",
  ListTaskPushNotificationConfigs: "GET /tasks/TASK/pushNotificationConfigs",
  DeleteTaskPushNotificationConfig: "DELETE /tasks/TASK/pushNotificationConfigs/ID",
  GetExtendedAgentCard: "GET /extendedAgentCard",
};

/** The same calls over HTTP+JSON. */
export class RestWire extends Wire {
  call(method, { id, taskId, ...fields } = {}, init = {}) {
    const [verb, route] = REST_ROUTES[method].split(" ");
    const path = route.replace(/ID|TASK/g, (key) => encodeURIComponent(key === "ID" ? id : taskId));
    if (verb === "POST") return this.http(verb, path, fields, init);

    const given = Object.entries(fields).filter(([, value]) => value !== undefined);
    return this.http(verb, `${path}?${new URLSearchParams(given)}`, undefined, init);
  }
}

export async function resultOf(response) {
  return unwrap(await response.json(), response);
}

function unwrap(body, response) {
  if (body.error) throw new RpcError(body.error, response);
  return body.jsonrpc ? body.result : body;
}

/** Reads only when asked to, so it can also play a reader that has stalled. */
export class Stream {
  events = [];
  ids = [];

  constructor(response, hangUp) {
    this.response = response;
    this.close = () => hangUp.abort();
    this.reader = response.body
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())
      .getReader();
  }

  /** Undefined at the end of the stream. */
  async next() {
    const { value, done } = await this.reader.read();
    if (done) return undefined;
    this.events.push(unwrap(JSON.parse(value.data), this.response));
    this.ids.push(value.id);
    return this.events.at(-1);
  }

  async until(matches) {
    for (let event = await this.next(); event; event = await this.next()) {
      if (matches(event)) return event;
    }
    throw new Error(`The stream ended first, after ${JSON.stringify(this.events.at(-1))}`);
  }

  /** Every event, from the first, once the stream has ended. */
  async all() {
    while (await this.next());
    return this.events;
  }
}
