import { once } from "node:events";
import { type IncomingMessage, request, type Server } from "node:http";
import { type Duplex, duplexPair } from "node:stream";

/** Real HTTP to one server, over pipes in memory: it listens on no port. */
export class Link {
  /** Requests that the server has not begun to answer. */
  unanswered: number = 0;
  readonly #server: Server;
  readonly #connections: Set<Duplex> = new Set();

  constructor(server: Server) {
    this.#server = server;
  }

  async fetch(url: URL, { method, headers, body, signal }: RequestInit): Promise<Response> {
    const outgoing = request({
      method,
      path: url.pathname + url.search,
      headers: { ...Object.fromEntries(new Headers(headers)), host: url.host },
      signal: signal ?? undefined,
      createConnection: () => this.#connect(),
    });
    // After the response has begun, it is the body that reports an error.
    outgoing.on("error", () => {}).end(body as string | undefined);

    this.unanswered++;
    const [incoming] = (await once(outgoing, "response").finally(() => this.unanswered--)) as [
      IncomingMessage,
    ];
    // Node takes any async iterable as a body.
    return new Response(incoming as unknown as BodyInit, {
      status: incoming.statusCode,
      headers: incoming.headers as Record<string, string>,
    });
  }

  /** Drops every connection, as the death of a process does. */
  cut(): void {
    for (const connection of this.#connections) connection.destroy();
  }

  #connect(): Duplex {
    const [near, far] = duplexPair();
    near.on("close", () => far.destroy());
    far.on("close", () => {
      this.#connections.delete(far);
      // What was written before the close can still be read.
      near.push(null);
    });
    this.#connections.add(far);
    // The server times silence on a socket. Nobody at this end falls silent.
    this.#server.emit("connection", Object.assign(far, { setTimeout: () => far }));
    return near;
  }
}
