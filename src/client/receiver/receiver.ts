import type { IncomingMessage, ServerResponse } from "node:http";
import { type ReceiverOptions, settingsFrom } from "./options.ts";
import { type Arrival, Reception } from "./reception.ts";

export interface Receiver {
  /** For `node:http`, and for Express and others that pass its objects on. */
  node(request: IncomingMessage, response: ServerResponse): Promise<void>;
  /** For servers whose handlers take a `Request` and give a `Response`. */
  fetch(request: Request): Promise<Response>;
}

/** A challenge is echoed, so it must never be taken for a page. */
const HEADERS: Readonly<Record<string, string>> = {
  "content-type": "text/plain; charset=utf-8",
  "x-content-type-options": "nosniff",
};

/**
 * Takes one agent's webhooks, and hands on each task's events verified, in order and once each.
 * It remembers in memory: after a restart, a task's next post hands on the whole task again.
 *
 * @example
 * const receiver = createReceiver({
 *   agent: "https://agents.example.com",
 *   token,
 *   onEvent: ({ taskId, type, task }) => console.log(taskId, type, task().status.state),
 * });
 * createServer(receiver.node).listen(8080);
 */
export function createReceiver(options: ReceiverOptions): Receiver {
  const reception = new Reception(settingsFrom(options));

  return {
    async node(request, response) {
      const { status, text } = await reception.receive({
        method: request.method ?? "",
        url: request.url ?? "",
        header: (name) => request.headers[name]?.toString(),
        body: () => bodyOf(request),
      });
      // What is left of a refused body is let through, or its sender might never read the answer.
      request.resume();
      response.writeHead(status, HEADERS).end(text);
    },

    async fetch({ method, url, headers, body }) {
      const header = (name: string): string | undefined => headers.get(name) ?? undefined;
      const answer = await reception.receive({ method, url, header, body: () => body ?? [] });
      return new Response(answer.text, { status: answer.status, headers: HEADERS });
    },
  };
}

function bodyOf(request: IncomingMessage & { body?: unknown }): ReturnType<Arrival["body"]> {
  if (!request.readableEnded) return request.iterator({ destroyOnReturn: false });

  // Middleware has read it. A signed body is compact JSON, which parsing and writing gives back.
  const { body } = request;
  if (body instanceof Uint8Array) return [body];
  return [new TextEncoder().encode(typeof body === "string" ? body : JSON.stringify(body))];
}
