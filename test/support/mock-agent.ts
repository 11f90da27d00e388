/** A JSON-RPC agent that says exactly what a test scripts, right or wrong. */

import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "./listen.ts";

const ids = { taskId: "t", contextId: "c" };

/** States are named without their `TASK_STATE_`. */
export function statusOf(state, text) {
  const message = { messageId: `m-${text}`, role: "ROLE_AGENT", parts: [{ text }] };
  return { state: `TASK_STATE_${state}`, message: text ? message : undefined };
}

/** The task "t", whose artifact "a" holds the texts, each as a part. */
export function taskOf(state, texts = [], fields = {}) {
  const parts = [texts].flat().map((text) => ({ text }));
  const artifacts = parts.length > 0 ? [{ artifactId: "a", parts }] : undefined;
  return { id: "t", contextId: "c", status: statusOf(state), artifacts, ...fields };
}

export const snapshot = (...args) => ({ task: taskOf(...args) });

export function status(state, text, fields) {
  return { statusUpdate: { ...ids, status: statusOf(state, text), ...fields } };
}

export function chunk(text, { artifact, ...fields } = {}) {
  const content = { artifactId: "a", parts: [{ text }], ...artifact };
  return { artifactUpdate: { ...ids, artifact: content, append: true, ...fields } };
}

export function mockCard(url, fields = {}) {
  return {
    name: "mock",
    description: "A scripted agent",
    version: "1",
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: { streaming: true },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [],
    ...fields,
  };
}

/**
 * `script` has, for each method, a function of the call, or a list of them for successive calls
 * of which the last repeats. `card` is fields of the card, or a function of the URL to them.
 */
export async function startMockAgent(script, card = {}) {
  const calls = [];
  const callsTo = (name) => calls.filter(({ method }) => method === name);

  const mock = await listen(
    createServer(async (request, response) => {
      if (request.method === "GET") {
        const fields = typeof card === "function" ? card(mock.url) : card;
        return response.end(JSON.stringify(mockCard(mock.url, fields)));
      }

      const call = new MockCall(await json(request), request.headers, response);
      const steps = [script[call.method] ?? (() => call.error(-32601))].flat();
      const step = steps[callsTo(call.method).length] ?? steps.at(-1);
      calls.push(call);
      await step(call);
    }),
  );
  return { ...mock, calls, callsTo };
}

class MockCall {
  at = performance.now();

  constructor({ id, method, params }, headers, response) {
    Object.assign(this, { id, method, params, headers, response });
  }

  result(result) {
    this.http(200, { jsonrpc: "2.0", id: this.id, result });
  }

  error(code, message = `Error ${code}`) {
    this.http(200, { jsonrpc: "2.0", id: this.id, error: { code, message } });
  }

  http(status, body = "", headers = {}) {
    this.response.writeHead(status, headers);
    this.response.end(typeof body === "string" ? body : JSON.stringify(body));
  }

  /** Opens the stream if need be, and leaves it open. A string is sent as it is. */
  emit(...events) {
    if (!this.response.headersSent) {
      this.response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    }
    const frame = (result) =>
      `data: ${JSON.stringify({ jsonrpc: "2.0", id: this.id, result })}\n\n`;
    this.response.write(
      events.map((each) => (typeof each === "string" ? each : frame(each))).join(""),
    );
    return this;
  }

  /** Emits what `next` gives, as fast as the client reads, until it hangs up. */
  flood(next) {
    const pour = () => {
      while (!this.response.destroyed && !this.response.writableNeedDrain) this.emit(next());
    };
    this.response.on("drain", pour);
    pour();
  }

  /** An orderly close. */
  end() {
    this.response.end();
  }

  /** Closes the connection in mid-response, after what has been written. */
  drop() {
    this.response.write("", () => this.response.socket?.destroySoon());
  }

  /** Closes the connection with no response at all. */
  vanish() {
    this.response.destroy();
  }
}
