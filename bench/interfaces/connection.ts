/**
 * HTTP/1.1 with the least work that finds the end of a reply. The generator shares its cores with
 * the servers, and what a general client spends on each request would be taken from them.
 */

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";

export interface Connection {
  /** Resolves at the end of the reply. What it gives takes the body out, and throws unless the status is 200. */
  exchange(verb: string, target: string, body?: string): Promise<() => Buffer>;
  close(): void;
}

const END_OF_HEAD: string = "\r\n\r\n";
/** No JSON or event holds a carriage return, so this cannot be content. */
const LAST_CHUNK: string = "\r\n0\r\n\r\n";

export async function openConnection(
  url: string,
  headers: Record<string, string>,
): Promise<Connection> {
  const { host, hostname, port } = new URL(url);
  const fields = Object.entries({ host, "content-type": "application/json", ...headers })
    .map(([name, value]) => `${name}: ${value}\r\n`)
    .join("");

  let onBytes = (_: Buffer): void => {};
  let onFailure = (_: Error): void => {};
  const landing = Buffer.allocUnsafe(64 * 1024);
  const callback = (size: number): boolean => {
    onBytes(Buffer.from(landing.subarray(0, size)));
    return true;
  };
  const socket = connect({
    host: hostname,
    port: Number(port),
    noDelay: true,
    onread: { buffer: landing, callback },
  });
  await once(socket, "connect");
  socket.on("error", (error) => onFailure(error));
  socket.on("close", () => onFailure(new Error("The server closed the connection")));

  return {
    exchange: (verb, target, body = "") =>
      new Promise((resolve, reject) => {
        const reply = new RawReply();
        onFailure = reject;
        onBytes = (bytes) => reply.endsWith(bytes) && resolve(() => reply.body());
        const length = `content-length: ${Buffer.byteLength(body)}`;
        socket.write(`${verb} ${target} HTTP/1.1\r\n${fields}${length}${END_OF_HEAD}${body}`);
        if (socket.destroyed) reject(new Error("The connection is closed"));
      }),
    close: () => socket.destroy(),
  };
}

class RawReply {
  readonly #pieces: Buffer[] = [];
  #size: number = 0;
  #head: string | undefined;
  /** Of head and body together. NaN for a body in chunks. */
  #fullSize: number = Number.NaN;
  #tail: string = "";

  /** Takes the next bytes, and says whether they were the last. */
  endsWith(bytes: Buffer): boolean {
    this.#pieces.push(bytes);
    this.#size += bytes.length;
    if (this.#head === undefined) {
      const start = this.#pieces.length === 1 ? bytes : Buffer.concat(this.#pieces);
      const end = start.indexOf(END_OF_HEAD);
      if (end < 0) return false;
      this.#head = start.toString("latin1", 0, end + END_OF_HEAD.length);
      this.#fullSize = this.#head.length + Number(/^content-length: (\d+)/im.exec(this.#head)?.[1]);
    }
    if (this.#fullSize) return this.#size >= this.#fullSize;

    const last = bytes.subarray(-LAST_CHUNK.length).toString("latin1");
    this.#tail = (this.#tail + last).slice(-LAST_CHUNK.length);
    return this.#tail === LAST_CHUNK;
  }

  body(): Buffer {
    const head = this.#head as string;
    const rest = Buffer.concat(this.#pieces).subarray(head.length);
    const body = this.#fullSize ? rest : joinChunks(rest);
    if (head.startsWith("HTTP/1.1 200")) return body;
    assert.fail(`The server answered ${head}${body.subarray(0, 500)}`);
  }
}

function joinChunks(bytes: Buffer): Buffer {
  const chunks: Buffer[] = [];
  for (let at = 0; at < bytes.length; ) {
    const start = bytes.indexOf("\r\n", at) + 2;
    const end = start + Number.parseInt(bytes.toString("latin1", at, start), 16);
    chunks.push(bytes.subarray(start, end));
    at = end + 2;
  }
  return Buffer.concat(chunks);
}
