/** A bare A2A caller over real sockets. It retries nothing and hides nothing. */

import { randomUUID } from "node:crypto";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { expect, onTestFinished } from "vitest";
import { TaskReducer } from "../../src/protocol/reducer.ts";

export class RpcError extends Error {
  constructor(error, status) {
    super(error.message);
    Object.assign(this, { code: error.code, data: error.data, status });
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

export class Wire {
  constructor(url, headers = {}) {
    this.url = url;
    this.headers = { "a2a-version": "1.0", "content-type": "application/json", ...headers };
  }

  with(headers) {
    return new Wire(this.url, { ...this.headers, ...headers });
  }

  /** Any HTTP request below the agent's address. */
  http(method, path, body, init = {}) {
    const text = typeof body === "string" ? body : JSON.stringify(body);
    return fetch(this.url + path, { method, headers: this.headers, body: text, ...init });
  }

  async rpc(method, params) {
    return resultOf(await this.http("POST", "", { jsonrpc: "2.0", id: 1, method, params }));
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
    const body = { jsonrpc: "2.0", id: 1, method, params };
    const response = await this.http("POST", "", body, { signal: hangUp.signal });
    if (!response.headers.get("content-type").includes("event-stream")) return resultOf(response);
    return new Stream(response, hangUp);
  }
}

async function resultOf(response) {
  const { result, error } = await response.json();
  if (error) throw new RpcError(error, response.status);
  return result;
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
    const frame = JSON.parse(value.data);
    if (frame.error) throw new RpcError(frame.error, this.response.status);
    this.events.push(frame.result ?? frame);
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
